/**
 * Ends a run at the end of a turn, before the model is called again.
 *
 * pi's session has no hook for this. The session sets `finishTurn` on its inner agent for its own use, so this patch
 * wraps that function.
 */

import type { AgentSession } from "@earendil-works/pi-coding-agent";

export function endRunWhen(session: AgentSession, shouldEnd: () => boolean): void {
  const { agent } = session;
  const { finishTurn } = agent;
  agent.finishTurn = async (turn, signal) => {
    const decision = await finishTurn?.(turn, signal);
    if (!shouldEnd()) return decision ?? undefined;
    // Ending the loop alone would leave pi free to retry, to compact, or to take an extension's follow-up.
    void session.abort();
    return { action: "end" };
  };
}
