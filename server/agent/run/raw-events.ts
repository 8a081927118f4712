/** Sends pi's own events to those who listen for them: HTTP streams and pi's RPC. */

import type { AgentSessionEvent } from "@earendil-works/pi-coding-agent";
import { toRecord } from "../patches/json-event.ts";
import type { Host } from "../port/host.ts";
import { toJson } from "../transcript/json.ts";

/** @param unstored True if the event reports an entry that is not stored yet. */
export function emitPiEvent(host: Host, event: AgentSessionEvent, unstored: boolean): void {
  if (event.type === "agent_start") host.send({ type: "loop", aborted: true });
  // Pier keeps the queue, so pi knows neither what is queued nor whether more work follows. For that reason
  // `queue_update` and `agent_settled` are not passed on as they are.
  if (event.type === "agent_settled") host.send({ type: "loop", aborted: event.aborted });
  else if (event.type !== "queue_update" && host.policy.listened) emitRecord(host, toRecord(event), unstored);
}

export function emitRecord(host: Host, record: { type: string }, unstored = false): void {
  host.emit({ type: "record", kind: record.type, json: toJson(record) }, unstored);
}
