/** Checks a command's parameters and its caller's role, and runs it. */

import type { TSchema } from "typebox";
import { COMMANDS, type CommandName } from "../../protocol/commands.ts";
import { PierError } from "../../protocol/errors.ts";
import type { Log } from "../session/environment.ts";
import { FOR_ADAPTERS } from "./adapter-commands.ts";
import type { Caller } from "./caller.ts";
import { TABLE } from "./commands.ts";
import type { Entry } from "./entries.ts";
import { checked } from "./explain.ts";

const ENTRIES = { ...TABLE, ...FOR_ADAPTERS };

export type Name = keyof typeof ENTRIES;
export type Input<Command extends Name> = Parameters<(typeof ENTRIES)[Command]["run"]>[0];
export type Output<Command extends Name> = Awaited<ReturnType<(typeof ENTRIES)[Command]["run"]>>;

export function isBulky(name: string): boolean {
  return isPublic(name) && TABLE[name].bulky === true;
}

/** For a name and parameters that a client has sent. */
export async function execute(caller: Caller, name: string, params: unknown): Promise<unknown> {
  if (isPublic(name)) return call(caller, name, params as Input<CommandName>);
  const known = Object.keys(COMMANDS).join(", ");
  throw new PierError(
    "unknown_command",
    `There is no command ${JSON.stringify(name.slice(0, 100))}. Use one of: ${known}.`,
  );
}

export async function call<Command extends Name>(
  caller: Caller,
  name: Command,
  params: Input<Command>,
): Promise<Output<Command>> {
  if (isPublic(name)) checked(COMMANDS[name].params as TSchema, params, name);
  const { role, run } = ENTRIES[name] as Entry<unknown, Output<Command>>;
  const { session, key } = params as { session?: string; key?: string };
  caller.pass.check(role, session);

  const command = { key, content: [name, params], by: caller.actor };
  const { services } = caller;
  return run(params, { ...caller, ...services, command, store: services.sessions.environment.store });
}

/** Anything but a PierError is a fault of the server's. Its details are for the log, not for the client. */
export function expected(error: unknown, log: Log): PierError {
  if (error instanceof PierError) return error;
  log.error({ err: error }, "a request failed");
  return new PierError("internal", "The server failed unexpectedly. Its log has the details.");
}

function isPublic(name: string): name is CommandName {
  return Object.hasOwn(COMMANDS, name);
}
