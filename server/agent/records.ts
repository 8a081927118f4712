/** pi's events as its command prints them. pi does not export the function that does this. */

import type { AgentSessionEvent } from "@earendil-works/pi-coding-agent";
import type { Tap } from "../session/tap.ts";
import { toJson } from "./json.ts";

/** @param stored The write that must succeed before the event is told. */
export function relay(tap: Tap, event: AgentSessionEvent, stored: Promise<void> | undefined): void {
  if (event.type === "agent_start") tap.looped(true);
  // Pier has the queue, so pi knows neither what is in it nor whether more work follows.
  if (event.type === "agent_settled") tap.looped(event.aborted);
  else if (event.type !== "queue_update" && tap.listened) tellRecord(tap, toRecord(event), stored);
}

export function tellRecord(tap: Tap | undefined, record: { type: string }, stored?: Promise<void>): void {
  tap?.tell({ type: "record", kind: record.type, json: toJson(record) }, stored);
}

/** Without the message so far, which would make a reply cost the square of its length. */
function toRecord(event: AgentSessionEvent): { type: string; [field: string]: unknown } {
  if (event.type !== "message_update") return event;
  const { type, message, assistantMessageEvent: update } = event;
  const part = update.type === "toolcall_start" ? update.partial.content[update.contentIndex] : undefined;
  const call = part?.type === "toolCall" ? { id: part.id, toolName: part.name } : undefined;
  const usage = message.role === "assistant" ? message.usage : undefined;
  return { type, usage, assistantMessageEvent: { ...update, partial: undefined, ...call } };
}
