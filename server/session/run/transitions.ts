/** Decides what follows a run that has ended: the next run, or a pause and its reason. */

import { abortNotice } from "../../../local/pier-entries.ts";
import type { Item } from "../../../protocol/items.ts";
import type { PierEntry } from "../../common/entries.ts";
import { newId } from "../../common/ids.ts";
import type { Change, QueuedPrompt, Run, SessionState } from "../../common/state.ts";
import type { Task } from "../../common/work.ts";
import { capNotice } from "../notices.ts";
import type { StoredState } from "../stored-state.ts";
import { isChore, owesReply } from "./recovery.ts";

export interface Ending {
  run: Run;
  /** Why the run could not be carried out. */
  failure: string | undefined;
  /** Why the run was stopped midway, if the session's directory had gone. */
  directoryProblem: string | undefined;
  /** The session's last turn when the run began. */
  before: Item | undefined;
  at: number;
}

export function closingNotices(stored: StoredState, { run, failure, directoryProblem }: Ending): PierEntry[] {
  const { capReached, modelRefused } = stored;
  const notices: PierEntry[] = [];
  if (failure !== undefined) {
    notices.push({ type: "notice", code: "run_failed", text: `The prompt could not be run: ${failure}` });
  } else if (modelRefused && owesReply(stored, run)) {
    notices.push({ type: "notice", code: "run_failed", text: `The run was paused. ${modelRefused.message}` });
  }
  if (directoryProblem !== undefined) {
    notices.push({ type: "notice", code: "bad_directory", text: `The run was paused. ${directoryProblem}` });
  }
  if (run.stoppedBy) notices.push(abortNotice(run.stoppedBy));
  if (capReached && !isChore(run)) notices.push(capNotice(capReached));
  return notices;
}

/** @param closing The server is shutting down, so no other run may start. */
export function changeAfter(stored: StoredState, ending: Ending, closing: boolean): Change {
  const state = stateAfter(stored, ending);
  if (!state.run) return { state };
  // Keep the run's record, so that recovery finds the prompts that are still queued.
  if (closing) return { state: { resumes: 0, run: { id: ending.run.id, task: ending.run.task, finished: true } } };
  // The first prompt starts the next run. The other steering prompts were not meant for it, so they become follow-ups.
  return { state, demote: steersIn(stored.queue.slice(1)) };
}

function stateAfter(stored: StoredState, ending: Ending): Partial<SessionState> {
  const { run, failure, directoryProblem, before, at } = ending;
  // A prompt that could not be run is still first in the queue, and would fail again at once.
  if (failure !== undefined) return { run: null, paused: "failed" };

  const { state, queue, recent } = stored;
  const last = recent.lastTurn();
  if (run.task.type === "navigate" && last?.id !== before?.id && state.paused) {
    // The turn that could have been resumed is on the branch that was left.
    return { run: null, interruption: null, paused: queue.length > 0 ? state.paused : null };
  }
  if (state.paused) return { run: null, resumes: 0 };

  if (directoryProblem !== undefined || (stored.modelRefused && owesReply(stored, run))) {
    return { run: null, paused: "failed", interruption: { midTurn: owesReply(stored, run), at, run: null } };
  }
  if (stored.capReached) {
    const midTurn = owesReply(stored, run);
    if (midTurn || queue.length > 0) return { run: null, paused: "capped", interruption: { midTurn, at, run: null } };
  }
  // With a bad key or a provider that is down, every waiting prompt would be used up and fail with the same error.
  const replyFailed = last?.kind === "assistant" && last.stopReason === "error" && last.id !== before?.id;
  if (replyFailed && stored.queuePolicy.pausesOnModelError && queue.length > 0 && !isChore(run)) {
    return { run: null, paused: "failed", resumes: 0 };
  }
  return { run: runFor(queue[0]), resumes: 0 };
}

export function newRun(task: Task): Run {
  return { id: newId(), task };
}

export function runFor(queued: QueuedPrompt | undefined): Run | null {
  return queued ? newRun({ type: "prompt", id: queued.id }) : null;
}

export function steersIn(queue: readonly QueuedPrompt[]): string[] {
  return queue.filter(({ mode }) => mode === "steer").map(({ id }) => id);
}
