/** `pier user`. A link or a token goes to stdout by itself, and everything else to stderr. */

import { expandPath } from "../../local/paths.ts";
import { isLoopback } from "../../protocol/reach.ts";
import { matchesModel } from "../../protocol/team.ts";
import type { ListedUser, Pier, Rights, User } from "../index.ts";
import { findUser } from "./ids.ts";
import { serverIsLocal } from "./locate.ts";
import { toLifetime } from "./share.ts";
import { localTime, oneLine, warn } from "./terminal.ts";

export interface RightsFlags {
  admin?: boolean;
  trusted?: boolean;
  /** False for `--no-workspace`, as `email` is for `--no-email`. */
  workspace?: string[] | false;
  model?: string[];
  allModels?: boolean;
  budget?: number | "none";
  email?: string | false;
}

export async function addUser(pier: Pier, name: string, flags: RightsFlags): Promise<void> {
  const user = await pier.team.add({ name, ...detailsIn(flags) });
  await printInvitation(pier, user);
  await warnOfUnknownModels(pier, flags.model);
  if (!user.admin && user.workspaces.length === 0) {
    warn(`${oneLine(user.name)} has no workspace, and can only open what others share. Give one with: pier user set`);
  }
}

export async function changeUser(pier: Pier, name: string, flags: RightsFlags & { name?: string }): Promise<void> {
  const { id } = await userNamed(pier, name);
  const user = await pier.team.change(id, { name: flags.name, ...detailsIn(flags) });
  warn(`${oneLine(user.name)}: ${describe(user).join(", ")}`);
  await warnOfUnknownModels(pier, flags.model);
}

export async function inviteUser(pier: Pier, name: string): Promise<void> {
  await printInvitation(pier, await userNamed(pier, name));
}

export async function removeUser(pier: Pier, name: string): Promise<void> {
  const user = await userNamed(pier, name);
  await pier.team.remove(user.id);
  warn(`removed ${oneLine(user.name)}. Their sessions are in the admins' lists now`);
}

export async function listUsers(pier: Pier, { json }: { json?: boolean }): Promise<void> {
  const { users } = await pier.team.users();
  if (json) return void process.stdout.write(`${JSON.stringify(users, null, 2)}\n`);
  if (users.length === 0) process.stderr.write("No users. Add one with: pier user add NAME --workspace DIR\n");
  const width = Math.max(0, ...users.map(({ name }) => oneLine(name).length));
  for (const user of users) {
    process.stdout.write(`${[oneLine(user.name).padEnd(width), ...describe(user), ...activityOf(user)].join("  ")}\n`);
  }
}

export async function printToken(
  pier: Pier,
  name: string,
  { label, expires, workspace }: { label?: string; expires?: string; workspace?: string },
): Promise<void> {
  const { id: user } = findUser(await pier.team.people(), name);
  const limits = { expiresInMs: toLifetime(expires), workspace: workspace && onServer(workspace) };
  const { token, device } = await pier.team.createToken({ user, name: label, ...limits });
  process.stdout.write(`${token}\n`);
  const expiresAt = device.token?.expiresAt;
  warn(
    `give it as PIER_TOKEN. It ${expiresAt ? `expires ${localTime(expiresAt)}` : "never expires"}, and cannot be shown again`,
  );
}

async function printInvitation(pier: Pier, { id, name }: User): Promise<void> {
  const { url, expiresAt } = await pier.team.invite(id);
  process.stdout.write(`${url}\n`);
  warn(`send this link to ${oneLine(name)}. It works once, until ${localTime(expiresAt)}`);
  if (isLoopback(url)) warn("this address works only on this machine; for others, start the server with --public-url");
}

/** Not an error, since the model may be set up later. */
async function warnOfUnknownModels(pier: Pier, patterns: string[] | undefined): Promise<void> {
  if (!patterns) return;
  const models = await pier.models();
  for (const pattern of patterns) {
    if (models.some((model) => matchesModel(pattern.trim(), model))) continue;
    warn(`the server has no model ${oneLine(pattern)} now. Check the name on the app's Models screen`);
  }
}

async function userNamed(pier: Pier, name: string): Promise<ListedUser> {
  return findUser((await pier.team.users()).users, name);
}

function detailsIn(flags: RightsFlags): Partial<Rights> & { email?: string | null } {
  const { admin, trusted, workspace, model, allModels, budget, email } = flags;
  return {
    admin,
    trusted,
    workspaces: workspace === false ? [] : workspace?.map(onServer),
    models: allModels ? null : model,
    budget: budget === "none" ? null : budget,
    email: email === false ? null : email,
  };
}

/** A remote server does not share our current directory. */
function onServer(path: string): string {
  return serverIsLocal() ? expandPath(path) : path;
}

function describe({ admin, trusted, workspaces, models, budget, email }: User): string[] {
  const kind = trusted ? "trusted member" : "member";
  const parts = [
    ...(admin ? ["admin"] : [kind, workspaces.join(" ") || "no workspace"]),
    email,
    models && `models ${models.join(" ") || "none"}`,
    budget !== null && `budget $${budget.toFixed(2)}`,
  ];
  return parts.flatMap((part) => (part ? oneLine(part) : []));
}

function activityOf({ spent, usedAt }: ListedUser): string[] {
  return [`spent $${spent.toFixed(2)}`, usedAt === null ? "not signed in" : `last seen ${localTime(usedAt)}`];
}
