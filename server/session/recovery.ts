/** Closes a run or a shell command that was cut short, whether by a crash, a shutdown or a failed write. */

import type { Change, Run, SessionState } from "../store/store.ts";
import type { Amendment } from "./agent.ts";
import type { Environment } from "./environment.ts";
import type { Ledger } from "./ledger.ts";
import { abortNotice, capNotice } from "./notices.ts";

const INTERRUPTED: Amendment = {
  type: "notice",
  code: "interrupted",
  text: "The run was interrupted before it finished. Commands that it started may still be running.",
};

const CHORE_INTERRUPTED = {
  compact: { type: "notice", code: "compaction_failed", text: "The compaction was interrupted." },
  navigate: { type: "notice", code: "navigation_failed", text: "The move to another branch was interrupted." },
} as const;

/** Gives every open call a result, runs nothing, and leaves what remains to be resumed. */
export async function planRecovery(environment: Environment, ledger: Ledger, at: number): Promise<Change> {
  const { store, agents } = environment;
  const { session, state, queue } = ledger;
  const { run, shells } = state;
  // Tool results first, since they have to follow their calls directly.
  const calls = (await store.openCalls(session.id)).sort((a, b) => shells.indexOf(a.id) - shells.indexOf(b.id));
  if (!run) return agents.amend(state, calls, []);

  const midTurn = calls.some((call) => !call.shell) || owesReply(ledger, run);
  const amendments = midTurn ? [INTERRUPTED] : [];
  if (run.task.type === "compact" || run.task.type === "navigate") amendments.push(CHORE_INTERRUPTED[run.task.type]);
  if (run.stoppedBy) amendments.push(abortNotice(run.stoppedBy));
  if (ledger.capReached) amendments.push(capNotice(ledger.capReached));

  const spent = queue.filter((queued) => queued.started).map((queued) => queued.id);
  for (const id of spent) {
    const { text } = await store.prompt(session.id, id);
    const explanation = "An extension may have acted on this before the interruption, so it was not run again";
    amendments.push({ type: "notice", code: "not_rerun", text: `${explanation}:\n\n${text}` });
  }

  // A run that somebody had stopped is not to be taken up again.
  const resumable = state.paused === null && (midTurn || queue.length > spent.length);
  const unfinished = midTurn || (isUndelivered(ledger, run) && spent.length === 0);
  const interruption = { midTurn, at, run: unfinished ? run.id : null, clean: run.finished && !unfinished };
  const pause: Partial<SessionState> = resumable ? { paused: "interrupted", interruption } : {};
  const change = agents.amend(state, calls, amendments);
  return { ...change, dequeue: spent, state: { ...change.state, ...pause, run: null } };
}

/** Whether the model has yet to answer what the run has put before it. */
export function owesReply(ledger: Ledger, run: Run): boolean {
  const last = ledger.page.lastTurn();
  if (!last || isChore(run) || isUndelivered(ledger, run)) return false;
  return last.kind !== "assistant" || !["stop", "length"].includes(last.stopReason);
}

export function isChore({ task }: Run): boolean {
  return task.type === "compact" || task.type === "navigate";
}

function isUndelivered({ queue }: Ledger, { task }: Run): boolean {
  return task.type === "prompt" && queue.some((queued) => queued.id === task.id);
}
