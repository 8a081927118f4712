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
  caller.pass.check(ENTRIES[name].role, (params as { session?: string }).session);
  const outcome =
    caller.services.cluster?.router.route(caller, name, params as object) ?? runHere(caller, name, params);
  return outcome as Promise<Output<Command>>;
}

/** For a command that has been checked. */
export async function runHere(caller: Caller, name: Name, params: object): Promise<unknown> {
  const { run } = ENTRIES[name] as Entry<unknown, unknown>;
  const command = { key: (params as { key?: string }).key, content: [name, params], by: caller.actor };
  const { services } = caller;
  return run(params, { ...caller, ...services, command, store: services.sessions.environment.store });
}

export function takesKey(name: Name): boolean {
  return name === "createSibling" || (isPublic(name) && "key" in COMMANDS[name].params.properties);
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
