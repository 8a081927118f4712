/** Closes a run that was cut short, whether by a crash, a shutdown or a failed write. */

import type { Change, Run } from "../store/store.ts";
import type { Amendment } from "./agent.ts";
import type { Environment } from "./environment.ts";
import type { Ledger } from "./ledger.ts";

const INTERRUPTED: Amendment = {
  type: "notice",
  code: "interrupted",
  text: "The run was interrupted before it finished. Commands that it started may still be running.",
};

/** Gives every open tool call a result, runs nothing, and leaves what remains to be resumed. */
export async function planRecovery(
  { store, agents }: Environment,
  ledger: Ledger,
  run: Run,
  at: number,
): Promise<Change> {
  const { session, state, queue } = ledger;
  const calls = await store.openCalls(session.id);
  const midTurn = calls.length > 0 || owesReply(ledger, run);
  const amendments = midTurn ? [INTERRUPTED] : [];

  const spent = queue.filter((queued) => queued.started);
  for (const { id } of spent) {
    const { text } = await store.prompt(session.id, id);
    const explanation = "An extension may have acted on this before the interruption, so it was not run again";
    amendments.push({ type: "notice", code: "not_rerun", text: `${explanation}:\n\n${text}` });
  }

  // A run that somebody had stopped is not to be taken up again.
  const resumable = state.paused === null && (midTurn || queue.length > spent.length);
  const change = agents.amend(state, calls, amendments);
  return {
    ...change,
    dequeue: spent.map((queued) => queued.id),
    state: {
      ...change.state,
      run: null,
      paused: resumable ? "interrupted" : state.paused,
      interruption: resumable ? { midTurn, at } : null,
    },
  };
}

function owesReply({ queue, page }: Ledger, { task }: Run): boolean {
  if (task.type === "prompt" && queue.some((queued) => queued.id === task.id)) return false;
  const last = page.lastTurn();
  if (!last) return false;
  return last.kind !== "assistant" || !["stop", "length"].includes(last.stopReason);
}
