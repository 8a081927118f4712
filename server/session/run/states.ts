/**
 * The states of a session's run.
 *
 *            a run is stored               it ends, or is aborted
 *     idle ───────────────────▶ running ───────────────────────────▶ idle
 *                                  │
 *                                  │ its agent or its process goes away
 *                                  ▼          recovery is stored
 *                             interrupted ─────────────────────────▶ idle
 *
 * A run is interrupted by a crash, a shutdown, the loss of the node's lease, or an agent that is abandoned. Recovery is
 * the same for all four. If it cannot be stored, the run stays interrupted, and recovery is tried again.
 */

import type { SessionState } from "../../common/state.ts";

export type RunState = "idle" | "running" | "interrupted";

interface InMemory {
  /** This process is running the stored run. */
  running: boolean;
  agentLoaded: boolean;
}

/** A person's shell command needs a loaded agent, so a stored command with no agent also counts as interrupted. */
export function runStateOf({ run, shells }: SessionState, { running, agentLoaded }: InMemory): RunState {
  if (running) return "running";
  return run !== null || (shells.length > 0 && !agentLoaded) ? "interrupted" : "idle";
}
