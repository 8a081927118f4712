/** Keeps the guests of one session from filling the queues or the memory that all sessions share. */

import type { Principal } from "../access/principal.ts";
import { KeyedQueue } from "../common/keyed-queue.ts";

const turns = new KeyedQueue();

/** The guests of a session do each kind of costly work one at a time. The owner does not wait here. */
export function inGuestTurn<Value>(
  { only }: Principal,
  kind: "search" | "html" | "long answer" | "result",
  work: () => Promise<Value>,
): Promise<Value> {
  return only === undefined ? work() : turns.run(`${kind} ${only}`, work);
}
