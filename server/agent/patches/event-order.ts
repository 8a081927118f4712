/**
 * What Pier relies on in the order of pi's events. pi does not promise this order.
 *
 * - pi waits for the listeners of its inner agent, in the order in which they subscribed. The session's own listener
 *   comes first, so the entry has been appended by the time that Pier's listener gets `message_end`.
 * - pi does not wait for the listeners of the session. But it appends a message's entry in the same synchronous step in
 *   which it sends them `message_end`, so the next commit holds that entry.
 */

import type { AgentSession, AgentSessionEvent } from "@earendil-works/pi-coding-agent";

export type LoopEvent = Parameters<Parameters<AgentSession["agent"]["subscribe"]>[0]>[0];

const APPENDING_EVENTS = new Set<AgentSessionEvent["type"]>([
  "entry_appended",
  "compaction_end",
  "session_info_changed",
  "thinking_level_changed",
  "message_end",
]);

/** pi takes its next step only when `listener` has resolved, and ends the run if `listener` rejects. */
export function beforeEachStep(session: AgentSession, listener: (event: LoopEvent) => Promise<void>): void {
  session.agent.subscribe(listener);
}

/** Whether pi may append an entry along with this event, without waiting for any listener that could store it. */
export function mayAppend(event: AgentSessionEvent): boolean {
  return APPENDING_EVENTS.has(event.type);
}
