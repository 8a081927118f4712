/** pi's events in the form in which its command prints them. pi does not export its own function for this. */

import type { AgentSessionEvent } from "@earendil-works/pi-coding-agent";

/** An update omits the partial message. With it, a reply's updates would grow with the square of the reply's length. */
export function toRecord(event: AgentSessionEvent): { type: string; [field: string]: unknown } {
  if (event.type !== "message_update") return event;
  const { type, message, assistantMessageEvent: update } = event;
  const part = update.type === "toolcall_start" ? update.partial.content[update.contentIndex] : undefined;
  const call = part?.type === "toolCall" ? { id: part.id, toolName: part.name } : undefined;
  const usage = message.role === "assistant" ? message.usage : undefined;
  return { type, usage, assistantMessageEvent: { ...update, partial: undefined, ...call } };
}
