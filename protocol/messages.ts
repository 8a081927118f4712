/** Every message, in a union for each direction. */

import Type, { type Static } from "typebox";
import { Notification, Panel } from "./dialogs.ts";
import { Item } from "./items.ts";
import { Append, Tail } from "./live.ts";
import { Access, Presence } from "./people.ts";
import { Count, DisplayName, Id, STRICT, Time } from "./scalars.ts";
import { SessionPage, Snapshot } from "./snapshot.ts";
import { TerminalEnded, TerminalOutput } from "./workspace/terminals.ts";

/** Allows unknown fields, so that a later version's greeting can still be answered with the version spoken here. */
const greeting = { type: Type.Literal("hello"), protocol: Type.String(), version: Count };
/** Connections that give the same `client` count as one person. Keep it secret, or others could pose as that person. */
const Hello = Type.Object({
  ...greeting,
  name: Type.Optional(DisplayName),
  client: Type.Optional(Id),
  /** The client can read the compact form of progress; see `compact.ts`. */
  compact: Type.Optional(Type.Boolean()),
});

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

/** `you` is the connection's id in presence, `time` is the server's clock, and `link` is the id of a guest's link. */
const Welcome = Type.Object({
  ...greeting,
  access: Access,
  you: Id,
  time: Time,
  link: Type.Optional(Id),
  /** False on a server that offers no `!`, terminals or file commands. */
  directAccess: Type.Optional(Type.Boolean()),
});
export type Welcome = Static<typeof Welcome>;

const Failure = Type.Object({ code: Type.String(), message: Type.String() });

/** Has either `result` or `error`. */
const Response = Type.Object({
  type: Type.Literal("response"),
  id: Count,
  result: Type.Optional(Type.Unknown()),
  error: Type.Optional(Failure),
});
export type Response = Static<typeof Response>;

/** `items` end at the head, oldest first. Items that the viewer should have already are left out. */
const SnapshotMessage = Type.Object({ type: Type.Literal("snapshot"), snapshot: Snapshot, items: Type.Array(Item) });
export type SnapshotMessage = Static<typeof SnapshotMessage>;

/** The revision and position that a client should have reached, after applying everything before the heartbeat. */
const Standing = Type.Object({ session: Id, revision: Count, position: Count });
export type Standing = Static<typeof Standing>;

const Heartbeat = Type.Object({ type: Type.Literal("heartbeat"), attachments: Type.Array(Standing) });

/** The first page of the session list, for clients that watch the list. */
const Sessions = Type.Object({ type: Type.Literal("sessions"), ...SessionPage.properties });

/** The next three messages are small snapshots of their own, so that their changes do not resend a long live reply. */
const PresenceMessage = Type.Object({ type: Type.Literal("presence"), session: Id, presence: Presence });
const PanelMessage = Type.Object({ type: Type.Literal("panel"), session: Id, panel: Panel });
const Notifications = Type.Object({
  type: Type.Literal("notifications"),
  session: Id,
  notifications: Type.Array(Notification),
});

/** An extension has made the session `to`, and wants the person to continue there. Only the owner is told. */
const Moved = Type.Object({ type: Type.Literal("moved"), session: Id, to: Id });

/** An attached session no longer exists. */
const Deleted = Type.Object({ type: Type.Literal("deleted"), session: Id });

/** Why the connection is about to close. */
const Fatal = Type.Object({ type: Type.Literal("error"), ...Failure.properties });

export const ServerMessage = Type.Union([
  Welcome,
  Response,
  SnapshotMessage,
  Append,
  Tail,
  Heartbeat,
  Sessions,
  PresenceMessage,
  PanelMessage,
  Notifications,
  TerminalOutput,
  TerminalEnded,
  Moved,
  Deleted,
  Fatal,
]);
export type ServerMessage = Static<typeof ServerMessage>;
