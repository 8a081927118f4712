/** Works out the changes that start a run. A write is given a scheduler only while an agent is loaded. */

import { shuttingDown } from "../../common/errors.ts";
import type { Change, SessionState } from "../../common/state.ts";
import { queueAfter, type StoredState } from "../stored-state.ts";
import { newRun, runFor, steersIn } from "./transitions.ts";

export class Scheduler {
  /** @param closing The server is shutting down, so no run may start. */
  constructor(
    private readonly stored: StoredState,
    private readonly closing: boolean,
  ) {}

  /**
   * Returns the state that lifts a pause and, unless a run is under way, starts the first prompt in `queue`.
   * @param finishTurn Finish the interrupted turn before starting any prompt.
   */
  proceed(finishTurn: boolean, queue = this.stored.queue): Partial<SessionState> {
    if (this.closing) throw shuttingDown();
    const { state, capReached, modelRefused } = this.stored;
    if (capReached) throw capReached;
    if (modelRefused) throw modelRefused;
    const run = state.run ?? (finishTurn ? newRun({ type: "continue" }) : runFor(queue[0]));
    return { run, paused: null, interruption: null, resumes: state.run ? state.resumes : 0 };
  }

  /**
   * Extends a change that queues a prompt, so that the change also lifts a pause and starts a run.
   *
   * A steering prompt is meant for one run. If an earlier run left any in the queue, they become follow-ups, unless
   * that run is to be finished first.
   */
  proceedWith(change: Change, finishTurn: boolean): Change {
    const { queue, state } = this.stored;
    const sameRun = finishTurn || (state.run !== null && state.paused === null);
    const demote = sameRun ? [] : steersIn(queue);
    return { ...change, demote, state: this.proceed(finishTurn, queueAfter(queue, { ...change, demote })) };
  }
}
