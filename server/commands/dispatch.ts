/** The one way in to the command table: checks the caller's rights and the params, and routes the command. */

import { isAllowed } from "../../local/prompts.ts";
import { COMMANDS, type CommandName } from "../../protocol/commands.ts";
import { PierError } from "../../protocol/errors.ts";
import { Id } from "../../protocol/scalars.ts";
import { assertCan, inSession } from "../access/can.ts";
import { hash } from "../common/bytes.ts";
import { checked } from "../common/validate.ts";
import type { Caller } from "./caller.ts";
import { assertDirectAccess, type CommandEntry } from "./define.ts";
import { TABLE } from "./table/index.ts";

export type Name = keyof typeof TABLE;
export type Input<Named extends Name> = Parameters<(typeof TABLE)[Named]["run"]>[0];
export type Output<Named extends Name> = Awaited<ReturnType<(typeof TABLE)[Named]["run"]>>;

/** Runs a command whose name and params come from a client. Internal commands are refused. */
export async function execute(caller: Caller, name: string, params: unknown): Promise<unknown> {
  if (isPublic(name)) return call(caller, name, params as Input<CommandName>);
  const known = Object.keys(COMMANDS).join(", ");
  const quoted = JSON.stringify(name.slice(0, 100));
  throw new PierError("unknown_command", `There is no command ${quoted}. Use one of: ${known}.`);
}

export async function call<Named extends Name>(
  asker: Caller,
  name: Named,
  params: Input<Named>,
): Promise<Output<Named>> {
  const entry = TABLE[name];
  const named = (params as { session?: unknown } | null)?.session;
  const session = typeof named === "string" ? named : undefined;
  // Nobody else's command waits here. A member's commands in one session wait for the same lookup, and keep their order.
  const caller = asker.principal.nonAdmin && session !== undefined ? await callerIn(asker, session, entry) : asker;
  const mayBeAllowed = entry.forAllowedDrivers && session !== undefined && caller.principal.only === session;
  const isLowered = mayBeAllowed && (await isAllowedByHolder(caller, session));
  // Rights are checked first, so that no work is spent on a command that the caller may not use.
  assertCan(caller.principal, isLowered ? { role: "driver" } : entry, session);
  if (entry.directAccess) assertDirectAccess(caller.services);
  caller.principal.device?.used();
  if (entry.params) checked(entry.params, params, name);

  const route = { name, routing: entry.routing, keyed: entry.keyed };
  const run = (routed: object): Promise<unknown> => runHere(caller, name, routed);
  return caller.services.routing.route(caller, route, params as object, run) as Promise<Output<Named>>;
}

/** Runs a command that has already been checked, either here or on the node that forwarded it. */
export async function runHere(caller: Caller, name: Name, params: object): Promise<unknown> {
  const { run } = TABLE[name] as CommandEntry<unknown, unknown>;
  const { services, principal, actor } = caller;
  const { key: given } = params as { key?: string };
  // Each account has keys of its own, so that nobody's key gives them another's answer, or shows that it is in use.
  const key = given !== undefined && actor.user ? hash(JSON.stringify([actor.user, given])) : given;
  const command = { key, content: [name, params], by: actor };
  const directories = principal.nonAdmin?.directories ?? services.workspaces;
  return run(params, { ...caller, ...services, command, directories });
}

export function isBulky(name: string): boolean {
  return isPublic(name) && TABLE[name].bulky === true;
}

export function isRepeatable(name: Name): boolean {
  // A node of a later release may send a name that is not in this table.
  return TABLE[name]?.repeatable === true;
}

async function callerIn(
  caller: Caller,
  session: string,
  { mayBeMissing }: { mayBeMissing?: boolean },
): Promise<Caller> {
  const principal = await inSession(caller.principal, checked(Id, session, "session"), mayBeMissing);
  return { ...caller, principal, actor: principal.actor() };
}

async function isAllowedByHolder({ services, actor }: Caller, session: string): Promise<boolean> {
  const hold = (await services.store.read(session))?.state.hold;
  return hold !== undefined && isAllowed(hold, actor);
}

function isPublic(name: string): name is CommandName {
  return Object.hasOwn(COMMANDS, name);
}
