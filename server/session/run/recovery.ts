/** Closes a run or a shell command that was interrupted, whether by a crash, a shutdown or a failed write. */

import { abortNotice, notRerunNotice } from "../../../local/pier-entries.ts";
import type { PierEntry } from "../../common/entries.ts";
import type { Change, Run, SessionState } from "../../common/state.ts";
import type { Deps } from "../deps.ts";
import { capNotice } from "../notices.ts";
import { mergeChanges, type StoredState } from "../stored-state.ts";

const INTERRUPTED: PierEntry = {
  type: "notice",
  code: "interrupted",
  text: "The run was interrupted before it finished. Commands that it started may still be running.",
};

const CHORE_INTERRUPTED = {
  compact: { type: "notice", code: "compaction_failed", text: "The compaction was interrupted." },
  navigate: { type: "notice", code: "navigation_failed", text: "The move to another branch was interrupted." },
} as const;

/**
 * Plans a change that gives every open call a result, and leaves unfinished work to be resumed. It runs nothing.
 * @param cause Notices that say why the run was interrupted, if that is known.
 */
export async function planRecovery(deps: Deps, stored: StoredState, at: number, cause: PierEntry[]): Promise<Change> {
  const { store, transcripts } = deps;
  const { session, state, queue } = stored;
  const { run, shells } = state;
  // Tool calls are sorted before shell commands, since a tool's result has to follow its call directly.
  const calls = (await store.openCalls(session.id)).sort((a, b) => shells.indexOf(a.id) - shells.indexOf(b.id));
  const append = (entries: PierEntry[]): Change => {
    const change = transcripts.appendEntries(state, calls, entries);
    // The costs in a sandbox's results count for nothing.
    return state.sandbox ? mergeChanges(change, { state: { usage: state.usage } }) : change;
  };
  if (!run) return append(cause);

  const midTurn = calls.some((call) => !call.shell) || owesReply(stored, run);
  const pierEntries = midTurn ? [INTERRUPTED, ...cause] : [...cause];
  if (run.task.type === "compact" || run.task.type === "navigate") pierEntries.push(CHORE_INTERRUPTED[run.task.type]);
  if (run.stoppedBy) pierEntries.push(abortNotice(run.stoppedBy));
  if (stored.capReached) pierEntries.push(capNotice(stored.capReached));

  const spent = queue.filter((queued) => queued.started).map((queued) => queued.id);
  for (const id of spent) {
    const { text } = await store.prompt(session.id, id);
    pierEntries.push(notRerunNotice(text, "An extension may have acted on this before the interruption"));
  }

  // A run that somebody had stopped must not be resumed.
  const resumable = state.paused === null && (midTurn || queue.length > spent.length);
  const unfinished = midTurn || (isUndelivered(stored, run) && spent.length === 0);
  const interruption = { midTurn, at, run: unfinished ? run.id : null, clean: run.finished && !unfinished };
  const pause: Partial<SessionState> = resumable ? { paused: "interrupted", interruption } : {};
  const change = append(pierEntries);
  return { ...change, dequeue: spent, state: { ...change.state, ...pause, run: null } };
}

/** Whether the model has yet to finish answering the run's last prompt or tool result. */
export function owesReply(stored: StoredState, run: Run): boolean {
  const last = stored.recent.lastTurn();
  if (!last || isChore(run) || isUndelivered(stored, run)) return false;
  return last.kind !== "assistant" || !["stop", "length"].includes(last.stopReason);
}

export function isChore({ task }: Run): boolean {
  return task.type === "compact" || task.type === "navigate";
}

function isUndelivered({ queue }: StoredState, { task }: Run): boolean {
  return task.type === "prompt" && queue.some((queued) => queued.id === task.id);
}
