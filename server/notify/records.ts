/** Notifications in the outbox: one record for each event and receiver, counted in the session's state. */

import { randomUUID } from "node:crypto";
import { LIMITS } from "../../protocol/limits.ts";
import type { EventType } from "../../protocol/notify.ts";
import { firstBytes } from "../../protocol/text.ts";
import type { ChatRecord, RecordsChange, SessionState } from "../common/state.ts";
import type { Pending } from "../outbox/attempts.ts";
import type { Store } from "../store/store.ts";
import type { News } from "./events.ts";

export const NOTIFICATION = "notification";

/** The id of the webhook as a receiver. Any other receiver's id is that of a push subscription. */
export const WEBHOOK = "webhook";

export interface Receiver {
  id: string;
  /** The link of a guest's subscription. */
  link: string | null;
  /** The account of a user's subscription. */
  user?: string | null | undefined;
  withText?: boolean | undefined;
}

export interface Notification extends Pending {
  /** The event's id. */
  id: string;
  type: EventType;
  time: number;
  text: string;
  interrupted?: boolean | undefined;
  receiver: string;
  link: string | null;
  user?: string | null | undefined;
}

export function enqueue(
  { id: session, state }: { id: string; state: SessionState },
  event: News,
  receivers: Receiver[],
  times: { time: number; dueAt: number },
): RecordsChange {
  const counter = (state.notifications?.counter ?? 0) + 1;
  const unsent = { ...state.notifications?.unsent };
  const common = { id: randomUUID(), type: event.type, interrupted: event.interrupted, attempts: 0, ...times };
  const excerpt = firstBytes(event.text.replace(/\s+/g, " ").trim(), LIMITS.previewBytes);
  const put = receivers.map(({ id, link, user, withText }): ChatRecord<Notification> => {
    unsent[id] = (unsent[id] ?? 0) + 1;
    const value = { ...common, text: withText ? excerpt : "", receiver: id, link, user };
    return { session, kind: NOTIFICATION, id: `${counter} ${id}`, sequence: counter, tag: tagOf(session, id), value };
  });
  return { state: { notifications: { counter, unsent } }, records: { put } };
}

export function dequeue({ notifications }: SessionState, record: ChatRecord<Notification>): RecordsChange {
  const { receiver } = record.value;
  const { [receiver]: count = 1, ...others } = notifications?.unsent ?? {};
  const unsent = count > 1 ? { ...others, [receiver]: count - 1 } : others;
  return {
    state: { notifications: { counter: notifications?.counter ?? 0, unsent } },
    records: { remove: [record] },
    background: true,
  };
}

export async function oldestFor(
  store: Store,
  session: string,
  receiver: string,
): Promise<ChatRecord<Notification> | undefined> {
  const [record] = await store.records({
    kind: NOTIFICATION,
    tag: tagOf(session, receiver),
    oldestFirst: true,
    limit: 1,
  });
  return record as ChatRecord<Notification> | undefined;
}

function tagOf(session: string, receiver: string): string {
  return `${receiver} ${session}`;
}
