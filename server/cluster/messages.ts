/** The messages between nodes. Nodes of different releases run side by side, so never rename a type or field here. */

import type { ErrorCode } from "../../protocol/errors.ts";
import type { Standing } from "../../protocol/messages.ts";
import type { Access, Actor, Presence } from "../../protocol/people.ts";
import type { Name } from "../commands/dispatch.ts";
import type { SessionEvent } from "../common/session-events.ts";

/**
 * What a session's owner publishes on the session's subject. `frames` are what a viewer would get. `count` is how many
 * "frames" messages this owner has sent, so that a relay can tell when it has missed a message. `gatheredMs` is how
 * long the owner gathers progress, which 0.1.0 does not say.
 */
export type FromOwner =
  | { type: "frames"; frames: Uint8Array; count: number; gatheredMs?: number }
  | { type: "standing"; standing: Standing; count: number }
  | { type: "released" };

export interface CatchUp {
  frames: Uint8Array;
  count: number;
}

export interface NodePresence {
  /** The node's `name`. */
  node: string;
  presence: Presence;
}

export interface Request {
  type: "request";
  /** Stays the same when the request is sent again. */
  id: string;
  from: string;
  name: Name;
  params: object;
  access: Access;
  actor: Actor;
}

export type Reply = { type: "reply"; id: string; result?: unknown; error?: { code: ErrorCode; message: string } };

export type ToNode =
  | Request
  | Reply
  /** Asks the owner for everything that a new viewer gets, which comes as a `catchUp`. */
  | { type: "want"; session: string; from: string }
  | ({ type: "catchUp"; session: string } & CatchUp)
  /** Asks the owner to free a session that is idle. */
  | { type: "letGo"; session: string }
  /** A raw event for a listener, whose id is that of its request. With no event, this only reports the count so far. */
  | { type: "happening"; listener: string; count: number; happening?: SessionEvent }
  | { type: "listening"; listener: string }
  | { type: "has"; search: string; node: string };

export type ToEveryone =
  /** The sessions whose lines in the list have changed, and all of this node's sessions that have a dialog open. */
  | { type: "news"; node: string; changed: string[]; waiting: string[] }
  | { type: "revocation" }
  | { type: "whoHas"; search: string; cwd: string; from: string };
