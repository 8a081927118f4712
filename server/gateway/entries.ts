/** The forms that an entry of the command table can take. */

import { PierError } from "../../protocol/errors.ts";
import type { Role } from "../../protocol/people.ts";
import type { Channels } from "../channels/channels.ts";
import type { Command } from "../session/receipts.ts";
import type { Session } from "../session/session.ts";
import type { Store } from "../store/store.ts";
import type { Caller, Services } from "./caller.ts";

export interface Context extends Caller, Services {
  command: Command;
  store: Store;
}

export interface Entry<Input, Output> {
  /** A guest must also be a guest of the `session` in the params, if they name one. */
  role: Role;
  /** It has a long answer. A connection takes these one at a time, and only when its client has room. */
  bulky?: boolean;
  run(params: Input, context: Context): Promise<Output>;
}

type Run<Input, Output> = Entry<Input, Output>["run"];
export type Target = { session: string };

export function ask<Input, Output>(role: Role, run: Run<Input, Output>): Entry<Input, Output> {
  return { role, run };
}

export function bulky<Input, Output>(role: Role, run: Run<Input, Output>): Entry<Input, Output> {
  return { role, run, bulky: true };
}

/** A command with nothing to say in answer. */
export function act<Input>(
  role: Role,
  run: (params: Input, context: Context) => void | Promise<void>,
): Entry<Input, object> {
  return ask(role, async (params, context) => {
    await run(params, context);
    return {};
  });
}

/** Changes a session, and answers with the revision that shows the change. */
export function change<Input extends Target>(
  role: Role,
  apply: (session: Session, command: Command, params: Input) => Promise<void>,
): Entry<Input, { revision: number }> {
  return ask(role, (params, { sessions, command }) =>
    sessions.use(params.session, async (session) => {
      await apply(session, command, params);
      return { revision: session.revision };
    }),
  );
}

/** The same, for a command that also answers with the id of what it has started. */
export function start<Input extends Target>(
  role: Role,
  begin: (session: Session, command: Command, params: Input) => Promise<string>,
): Entry<Input, { id: string; revision: number }> {
  return ask(role, (params, { sessions, command }) =>
    sessions.use(params.session, async (session) => {
      const id = await begin(session, command, params);
      return { id, revision: session.revision };
    }),
  );
}

export function chatting({ channels }: Context): Channels {
  if (!channels) throw new PierError("invalid_request", "This server has no chat channels. Start it with --channels.");
  return channels;
}
