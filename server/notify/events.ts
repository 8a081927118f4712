/** Decides which changes to a session are worth telling somebody about. */

import type { Dialog } from "../../protocol/dialogs.ts";
import type { Item } from "../../protocol/items.ts";
import type { EventType } from "../../protocol/notify.ts";
import { failureIn } from "../../protocol/outcome.ts";
import { resultsOf } from "../common/results.ts";
import type { Change } from "../common/state.ts";
import type { BeforeCommit } from "../session/index.ts";

export interface News {
  type: EventType;
  /** From the transcript, so it goes only to those who have asked for text. */
  text: string;
  /** The run was interrupted, and may yet be resumed without anybody's help. */
  interrupted?: boolean;
}

/**
 * The event of a change that brings the session to rest. There is none for a run that somebody stopped, or for a chore.
 * @param turnAtStart The id of the session's last turn when it left its rest, if that is known.
 */
export function endingIn(before: BeforeCommit, change: Change, turnAtStart: string | undefined): News | undefined {
  const { run, chat } = before.state;
  if (!run || run.stoppedBy) return undefined;
  const after = { ...before.state, ...change.state };
  // Work that had ended already belongs to an earlier run, as when the prompt of this one came from an import.
  const ending = resultsOf(before.state)?.work?.usageAfter ? undefined : resultsOf(after)?.work?.ending;

  const paused = after.paused === before.state.paused ? null : after.paused;
  if (paused === "aborted" || ending?.outcome === "stopped") return undefined;
  if (paused === "capped") return { type: "capped", text: "" };
  if (paused || ending?.outcome === "failed") {
    return { type: "failed", text: ending?.error ?? "", interrupted: paused === "interrupted" };
  }
  if (run.task.type === "compact" || run.task.type === "navigate") return undefined;

  const news = endingOfTurn(before.recent.lastTurn(), turnAtStart);
  // A chat's replies reach their readers in the chat.
  return chat && news?.type === "finished" ? undefined : news;
}

/** Undefined unless the last turn is a new reply that has ended. An extension's command, for one, brings no reply. */
export function endingOfTurn(last: Item | undefined, turnAtStart: string | undefined): News | undefined {
  if (last?.kind !== "assistant" || last.id === turnAtStart) return undefined;
  if (last.stopReason === "toolUse" || last.stopReason === "aborted") return undefined;
  const failure = failureIn({ items: [last], command: false });
  return failure === null ? { type: "finished", text: textOf(last) } : { type: "failed", text: failure };
}

export function waitingFor({ kind, title, text }: Dialog): News {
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

function textOf(item: Item | undefined): string {
  if (item?.kind !== "assistant") return "";
  return item.content.flatMap((block) => (block.type === "text" ? block.text : [])).join(" ");
}
