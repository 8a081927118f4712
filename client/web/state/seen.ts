/** How far this browser has read each session. */

import type { SessionSummary } from "../../index.ts";
import { Stored } from "../util/signal.ts";

const REMEMBERED = 500;

/** The head that was last on the screen, by session, the most recent last. */
export const seen = new Stored<[session: string, head: string | null][]>("seen", []);

/** Sessions that have not changed since this browser's first visit do not count as unread. */
const firstVisit = new Stored("first visit", 0);

export function noteFirstVisit(now: number): void {
  if (firstVisit.get() === 0) firstVisit.set(now);
}

export function lastSeen(session: string): string | null | undefined {
  return seen.get().find(([id]) => id === session)?.[1];
}

export function markSeen(session: string, head: string | null): void {
  if (lastSeen(session) === head) return;
  const others = seen.get().filter(([id]) => id !== session);
  seen.set([...others.slice(1 - REMEMBERED), [session, head]]);
}

export function isUnread({ id, head, updatedAt }: SessionSummary): boolean {
  const last = lastSeen(id);
  return head !== null && (last === undefined ? updatedAt > firstVisit.get() : last !== head);
}
