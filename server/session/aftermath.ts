/** Decides what follows a run that has ended: the next one, or a pause and its reason. */

import type { Item } from "../../protocol/items.ts";
import type { QueuedPrompt, Run, SessionState, Task } from "../store/store.ts";
import type { Amendment } from "./agent.ts";
import { newId } from "./environment.ts";
import type { Ledger } from "./ledger.ts";
import { abortNotice, capNotice } from "./notices.ts";
import { isChore, owesReply } from "./recovery.ts";

export interface Ending {
  run: Run;
  /** Why it could not be run. */
  failure: string | undefined;
  /** The last turn when it began. */
  before: Item | undefined;
  at: number;
}

export function closingNotices({ capReached }: Ledger, { run, failure }: Ending): Amendment[] {
  const notices: Amendment[] = [];
  if (failure !== undefined) {
    notices.push({ type: "notice", code: "run_failed", text: `The prompt could not be run: ${failure}` });
  }
  if (run.stoppedBy) notices.push(abortNotice(run.stoppedBy));
  if (capReached && !isChore(run)) notices.push(capNotice(capReached));
  return notices;
}

export function stateAfter(ledger: Ledger, { run, failure, before, at }: Ending): Partial<SessionState> {
  // A prompt that could not be run is still first in the queue, and would fail again at once.
  if (failure !== undefined) return { run: null, paused: "failed" };

  const { state, queue, page } = ledger;
  const last = page.lastTurn();
  if (run.task.type === "navigate" && last?.id !== before?.id && state.paused) {
    // The turn that could have been resumed is on the branch that was left.
    return { run: null, interruption: null, paused: queue.length > 0 ? state.paused : null };
  }
  if (state.paused) return { run: null, resumes: 0 };

  if (ledger.capReached) {
    const midTurn = owesReply(ledger, run);
    if (midTurn || queue.length > 0) return { run: null, paused: "capped", interruption: { midTurn, at, run: null } };
  }
  // With a bad key or a provider that is down, every prompt that waits would be spent on the same error.
  const modelFailed = last?.kind === "assistant" && last.stopReason === "error" && last.id !== before?.id;
  // A chat has nobody at hand to resume it, so there each prompt gets its try.
  if (modelFailed && !state.chat && queue.length > 0 && !isChore(run))
    return { run: null, paused: "failed", resumes: 0 };
  return { run: runFor(queue[0]), resumes: 0 };
}

export function newRun(task: Task): Run {
  return { id: newId(), task };
}

export function runFor(queued: QueuedPrompt | undefined): Run | null {
  return queued ? newRun({ type: "prompt", id: queued.id }) : null;
}
