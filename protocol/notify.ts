/** Web Push: how a browser asks to be told that a session needs attention, and what it is then sent. */

import Type, { type Static } from "typebox";
import { command, flag, Nothing } from "./command.ts";
import { Id, STRICT } from "./scalars.ts";

const Endpoint = Type.String({ maxLength: 2048 });
const Key = Type.String({ maxLength: 200 });

export const NOTIFYING = {
  /** The server's public VAPID key, as base64url. */
  pushKey: command({}, Type.Object({ publicKey: Type.String() })),
  /** A repeat renews the subscription. With `withText`, a notification quotes the transcript. */
  subscribe: command(
    { endpoint: Endpoint, keys: Type.Object({ p256dh: Key, auth: Key }, STRICT), withText: flag },
    Nothing,
  ),
  unsubscribe: command({ endpoint: Endpoint }, Nothing),
  looking: command({ session: Id, looking: Type.Boolean() }, Nothing),
};

export type Subscription = Static<typeof NOTIFYING.subscribe.params>;

export type EventType = "waiting" | "finished" | "failed" | "capped";

/** What a push holds, as JSON. */
export interface PushMessage {
  type: EventType;
  session: string;
  title: string;
  body: string;
  time: number;
  /** How many of the sessions that the subscriber can see are waiting for an answer. */
  waiting: number;
}
