/** Keeps one member, or the guests of one session, from filling the queues or the memory that all sessions share. */

import type { Principal } from "../access/principal.ts";
import { KeyedQueue } from "../common/keyed-queue.ts";

const turns = new KeyedQueue();

/** A member, or the guests of a session, do each kind of costly work one at a time. An admin does not wait here. */
export function inGuestTurn<Value>(
  { only, nonAdmin }: Principal,
  kind: "search" | "html" | "long answer" | "result" | "import",
  work: () => Promise<Value>,
): Promise<Value> {
  const whose = nonAdmin?.user.id ?? only;
  return whose === undefined ? work() : turns.run(`${kind} ${whose}`, work);
}
