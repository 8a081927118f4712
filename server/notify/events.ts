/** Decides which changes to a session are worth telling somebody about. */

import type { Dialog } from "../../protocol/dialogs.ts";
import type { Item } from "../../protocol/items.ts";
import type { EventType } from "../../protocol/notify.ts";
import { failureIn } from "../../protocol/outcome.ts";
import { resultsOf } from "../common/results.ts";
import type { Change } from "../common/state.ts";
import type { BeforeCommit } from "../session/index.ts";

export interface SessionEvent {
  type: EventType;
  /** From the transcript, so it goes only to those who have asked for text. */
  text: string;
}

/**
 * The event of a change that brings the session to rest. There is none for a run that somebody stopped, for a chore, or
 * while the queue goes on.
 * @param inCluster Another node goes on with a queue that a shutdown interrupted between two prompts.
 */
export function endingIn(before: BeforeCommit, change: Change, inCluster: boolean): SessionEvent | undefined {
  const { run } = before.state;
  if (!run || change.state?.run !== null || run.stoppedBy) return undefined;
  const after = { ...before.state, ...change.state };
  const work = resultsOf(after)?.work;
  const error = work?.ending?.error ?? "";

  const paused = after.paused === before.state.paused ? null : after.paused;
  if (paused === "aborted") return undefined;
  if (paused === "capped") return { type: "capped", text: "" };
  if (paused === "interrupted" && after.interruption?.clean && inCluster) return undefined;
  if (paused) return { type: "failed", text: error };
  if (run.task.type === "compact" || run.task.type === "navigate") return undefined;

  // A run that an extension started has no prompt, and so no result.
  if (run.task.type === "extension") return unlessInChat(before, endingOfTurn(before.recent.lastTurn()));
  if (work?.ending?.outcome === "failed") return { type: "failed", text: error };
  // With no turn, the prompt was an extension's command, which its sender has just seen answered.
  if (work?.ending?.outcome !== "done" || !work.turn) return undefined;
  return unlessInChat(before, { type: "finished", text: textOf(before.recent.lastTurn()) });
}

/** For a run of which only the transcript can tell. Undefined unless its last turn is a reply that has ended. */
export function endingOfTurn(last: Item | undefined): SessionEvent | undefined {
  if (last?.kind !== "assistant" || ["toolUse", "aborted"].includes(last.stopReason)) return undefined;
  const failure = failureIn({ items: [last], command: false });
  return failure === null ? { type: "finished", text: textOf(last) } : { type: "failed", text: failure };
}

export function waitingFor({ kind, title, text }: Dialog): SessionEvent {
  return { type: "waiting", text: kind === "approval" ? `Allow ${title}? ${firstArgument(text)}` : title };
}

/** The command or the path, for most tools. */
function firstArgument(json: string): string {
  try {
    return Object.values(JSON.parse(json)).find((value) => typeof value === "string") ?? json;
  } catch {
    // Long arguments are cut short.
    return json;
  }
}

/** A chat's replies reach their readers in the chat. */
function unlessInChat({ state }: BeforeCommit, event: SessionEvent | undefined): SessionEvent | undefined {
  return state.chat && event?.type === "finished" ? undefined : event;
}

function textOf(item: Item | undefined): string {
  if (item?.kind !== "assistant") return "";
  return item.content.flatMap((block) => (block.type === "text" ? block.text : [])).join(" ");
}
