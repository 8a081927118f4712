/** Every message, in a union for each direction. */

import Type, { type Static } from "typebox";
import { Item } from "./items.ts";
import { Append, Tail } from "./live.ts";
import { Count, Id, STRICT } from "./scalars.ts";
import { SessionPage, Snapshot } from "./snapshot.ts";

/** Open to more fields, so that a later version's greeting is answered with the version that is spoken here. */
const Hello = Type.Object({ type: Type.Literal("hello"), protocol: Type.String(), version: Count });

/** `command` and `params` are checked apart from the envelope, since a bad command leaves the connection open. */
const Request = Type.Object(
  { type: Type.Literal("request"), id: Count, command: Type.String(), params: Type.Optional(Type.Unknown()) },
  STRICT,
);
export type Request = Static<typeof Request>;

/** Asks for a heartbeat. Browsers cannot send or see WebSocket pings. */
const Ping = Type.Object({ type: Type.Literal("ping") }, STRICT);

/** How many bytes of this connection's stream the client has read. The server cannot see past its own buffers. */
const Ack = Type.Object({ type: Type.Literal("ack"), bytes: Count }, STRICT);

export const ClientMessage = Type.Union([Hello, Request, Ping, Ack]);
export type ClientMessage = Static<typeof ClientMessage>;

const Failure = Type.Object({ code: Type.String(), message: Type.String() });

/** Has either `result` or `error`. */
const Response = Type.Object({
  type: Type.Literal("response"),
  id: Count,
  result: Type.Optional(Type.Unknown()),
  error: Type.Optional(Failure),
});
export type Response = Static<typeof Response>;

/** `items` end at the head, oldest first. They leave out what the viewer is expected to have. */
const SnapshotMessage = Type.Object({ type: Type.Literal("snapshot"), snapshot: Snapshot, items: Type.Array(Item) });
export type SnapshotMessage = Static<typeof SnapshotMessage>;

/** Where an attachment stands once everything sent before the heartbeat is applied. */
const Standing = Type.Object({ session: Id, revision: Count, position: Count });
export type Standing = Static<typeof Standing>;

const Heartbeat = Type.Object({ type: Type.Literal("heartbeat"), attachments: Type.Array(Standing) });

/** The first page of the list, for those who watch it. */
const Sessions = Type.Object({ type: Type.Literal("sessions"), ...SessionPage.properties });

/** An attached session no longer exists. */
const Deleted = Type.Object({ type: Type.Literal("deleted"), session: Id });

/** Why the connection is about to close. */
const Fatal = Type.Object({ type: Type.Literal("error"), ...Failure.properties });

export const ServerMessage = Type.Union([
  Hello,
  Response,
  SnapshotMessage,
  Append,
  Tail,
  Heartbeat,
  Sessions,
  Deleted,
  Fatal,
]);
export type ServerMessage = Static<typeof ServerMessage>;
