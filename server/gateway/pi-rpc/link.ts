/** What the commands of pi's RPC have to work with. */

import Type, { type Static, type TObject, type TProperties } from "typebox";
import type { Caller } from "../caller.ts";
import type { Feed } from "../feed.ts";

export interface Link extends Caller {
  /** Of the session that the connection is in. */
  readonly feed: Feed;
  /** The RPC ids of this connection's shell commands, by their own ids. */
  readonly shellIds: Map<string, string | undefined>;
  /** The last of them. A session runs one at a time, where pi's RPC runs any number. */
  lastShell: Promise<unknown> | undefined;
  /** Rises at each `abort_bash`, which also cancels those that wait. */
  shellAborts: number;
  moveTo(session: string): Promise<void>;
}

/** A response's `data`, as JSON. */
export type Data = string | undefined;

/** The command has begun, and the next can be taken while its answer is awaited. */
export interface Later {
  later: Promise<Data>;
}

export interface RpcCommand {
  schema: TObject;
  run(link: Link, fields: never, session: string): Promise<Data | Later>;
}

export function command<Fields extends TProperties>(
  fields: Fields,
  run: (link: Link, fields: Static<TObject<Fields>> & { id?: string }, session: string) => Promise<Data | Later>,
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
