/** What the commands of pi's RPC have to work with. */

import Type, { type Static, type TObject, type TProperties } from "typebox";
import type { Caller } from "../../commands/caller.ts";
import type { EventSubscription } from "../event-subscription.ts";

export interface Link extends Caller {
  /** The subscription to the connection's current session. */
  readonly subscription: EventSubscription;
  /** The RPC id of each of this connection's shell commands, by Pier's id of the command. */
  readonly shellIds: Map<string, string | undefined>;
  /** The connection's latest shell command. A session runs one at a time, whereas pi's RPC runs any number. */
  lastShell: Promise<unknown> | undefined;
  /** Rises at each `abort_bash`, which also cancels the shell commands that are waiting to start. */
  shellAborts: number;
  moveTo(session: string): Promise<void>;
}

/** A response's `data`, as JSON. */
export type Data = string | undefined;

/** The command has begun and will be answered later. The next command can start meanwhile. */
export interface Later {
  later: Promise<Data>;
}

/** A response whose `data` grows with the session. It is built as pieces of JSON, once the client can take more. */
export interface Long {
  long(): Promise<string[]>;
}

export interface RpcCommand {
  schema: TObject;
  run(link: Link, fields: never, session: string): Promise<Data | Later | Long>;
}

export function command<Fields extends TProperties>(
  fields: Fields,
  run: (link: Link, fields: Static<TObject<Fields>> & { id?: string }, session: string) => Promise<Data | Later | Long>,
): RpcCommand {
  return { schema: Type.Object(fields), run };
}

/** A command whose response has no data. */
export function action<Fields extends TProperties>(
  fields: Fields,
  run: (link: Link, fields: Static<TObject<Fields>>, session: string) => Promise<unknown>,
): RpcCommand {
  return command(fields, (...parameters) => run(...parameters).then(() => undefined));
}
