/** What each item says about how the work on a prompt ends. */

import type { Item } from "../../../protocol/items.ts";
import { failureIn, INTERRUPTED, STOPPED } from "../../../protocol/outcome.ts";
import type { Pause } from "../../../protocol/snapshot.ts";
import { firstBytes } from "../../../protocol/text.ts";
import type { Ending, PromptWork } from "../../common/results.ts";

/** The newest error is part of the session's state, which every write stores. */
const ERROR_BYTES = 2500;

/** Notices whose own text is the reason for a failure. */
const FAILURE_NOTICES = ["run_failed", "agent_failed", "bad_directory", "command_failed"];

export const DONE: Ending = { outcome: "done", error: null };
export const REMOVED: Ending = { outcome: "stopped", error: "The prompt was taken off the queue." };

export function failed(error: string): Ending {
  return { outcome: "failed", error: firstBytes(error, ERROR_BYTES) };
}

/** @param failure As `failureIn` gives it. */
export function endingFor(failure: string | null): Ending {
  if (failure === null) return DONE;
  return failure === STOPPED ? { outcome: "stopped", error: failure } : failed(failure);
}

/** Returns `work` as it stands after one more item of its run. */
export function withItem(work: PromptWork, item: Item): PromptWork {
  switch (item.kind) {
    case "user":
      return { ...work, turn: "asked", ending: undefined };
    case "assistant": {
      const turn = ["stop", "length"].includes(item.stopReason) ? "answered" : "asked";
      return { ...work, turn, reply: item.id, ending: endingFor(failureIn({ items: [item], command: false })) };
    }
    case "custom":
      // An extension that handles a prompt by itself answers with a message of its own.
      return work.turn ? work : { ...work, reply: item.id };
    case "notice":
      return { ...work, ending: endingAfterNotice(work, item) ?? work.ending };
    default:
      return work;
  }
}

function endingAfterNotice(work: PromptWork, { code, content }: Extract<Item, { kind: "notice" }>): Ending | undefined {
  const text = content[0]?.type === "text" ? content[0].text : code;
  if (code === "aborted") return endingFor(STOPPED);
  if (code === "interrupted") return failed(INTERRUPTED);
  // A run that has reached the cap has still succeeded if the model had finished, and may have failed for another reason.
  if (code === "spending_cap") return work.turn === "asked" && !work.ending?.error ? failed(text) : undefined;
  // The notice goes on to quote the prompt, and the arguments of a command may be secret.
  if (code === "not_rerun") return work.turn ? undefined : failed(text.replace(/:\n.*/s, "."));
  return FAILURE_NOTICES.includes(code) ? failed(text) : undefined;
}

/** For work whose run ended before any item said how. */
export function endingWithoutItem(work: PromptWork, stillQueued: boolean, paused: Pause | null): Ending {
  if (!work.turn && !stillQueued) return DONE;
  return endingFor(paused === "aborted" ? STOPPED : INTERRUPTED);
}
