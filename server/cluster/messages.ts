/** What nodes say to each other. */

import type { ErrorCode } from "../../protocol/errors.ts";
import type { Standing } from "../../protocol/messages.ts";
import type { Access, Actor, Presence } from "../../protocol/people.ts";
import type { Name } from "../gateway/dispatch.ts";
import type { Happening } from "../session/happenings.ts";

/**
 * On a session's subject, from its owner. The frames are those that a viewer would get. `count` is how many messages
 * of frames this owner has sent, by which a relay knows that it has missed one.
 */
export type FromOwner =
  | { type: "frames"; frames: Uint8Array; count: number }
  | { type: "standing"; standing: Standing; count: number }
  | { type: "released" };

export interface CatchUp {
  frames: Uint8Array;
  count: number;
}

export interface Attending {
  node: string;
  presence: Presence;
}

export interface Request {
  type: "request";
  /** The same for each repeat. */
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
  /** A raw event for a listener, which is named by its request. Without one, it only says how many have been sent. */
  | { type: "happening"; listener: string; count: number; happening?: Happening }
  | { type: "listening"; listener: string }
  | { type: "has"; search: string; node: string };

export type ToEveryone =
  /** The sessions whose lines in the list have changed, and all of the node's that have a dialog open. */
  | { type: "news"; node: string; changed: string[]; waiting: string[] }
  | { type: "revocation" }
  | { type: "whoHas"; search: string; cwd: string; from: string };
