/** Makes pi send a failed request again. */

import type { AgentSession } from "@earendil-works/pi-coding-agent";

/**
 * pi needs a message to start a run. Its providers leave out a message with no content, so the request is unchanged.
 */
const RETRY = { customType: "pier.retry", content: [], display: false };

export function retryReply(session: AgentSession, reply: string): Promise<void> {
  const entry = session.sessionManager.getEntry(reply);
  const message = entry?.type === "message" ? entry.message : undefined;
  // pi hides a reply that ended in an error from the model. It would send an empty reply, so hide that one here.
  if (message?.role === "assistant" && message.stopReason !== "error") {
    session.sessionManager.appendContextEdit(reply, null);
    session.refreshContext();
  }
  return session.sendCustomMessage(RETRY, { triggerTurn: true });
}
