/** What a session's state means for its agent: where the agent is placed, and the policy that it follows. */

import type { Log } from "../../common/log.ts";
import type { AgentControl, AgentPurpose } from "../../common/port/port.ts";
import type { Policy } from "../../common/port/to-agent.ts";
import type { LiveState } from "../live/live-state.ts";
import type { StoredState } from "../stored-state.ts";

export function purposeOf({ session, state }: StoredState, control: AgentControl, madeBy?: string): AgentPurpose {
  return {
    type: "agent",
    session: session.id,
    project: { cwd: session.cwd, trusted: state.trusted },
    chat: state.chat !== null,
    sandbox: state.sandbox,
    ownWorker: state.ownWorker ?? false,
    madeBy,
    control,
  };
}

/** Gives the session's later agents a worker of their own. */
export function noteOwnWorker(stored: StoredState, log: Log): void {
  stored
    .commit(() => (stored.state.ownWorker ? undefined : { state: { ownWorker: true } }))
    .catch((err: unknown) => log.warn({ session: stored.session.id, err }, "could not give a session its own worker"));
}

export function policyOf({ approvals, state, capReached, modelRefused }: StoredState, live: LiveState): Policy {
  return {
    approvals,
    allowedTools: [...state.allowedTools],
    capped: (capReached ?? modelRefused) !== undefined,
    listened: live.events.listened,
    gatherMs: live.agentGatherMs,
  };
}
