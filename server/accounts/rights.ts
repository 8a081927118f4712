/** Checks and tidies the names, addresses and rights that people type, and words them for the audit log. */

import { domainToASCII } from "node:url";
import { contains, isWholePath } from "../../local/paths.ts";
import { PierError } from "../../protocol/errors.ts";
import type { Rights, User } from "../../protocol/team.ts";
import { nameKey } from "../../protocol/text.ts";
import { tidyLabel } from "../access/principal.ts";
import type { Directories } from "../common/directories.ts";
import { dollars } from "../common/usage.ts";

export const NO_RIGHTS: Rights = { admin: false, trusted: false, workspaces: [], models: null, budget: null };

/** Pier itself shows these in place of a name. */
const RESERVED_NAMES = ["owner", "guest", "team", "the team", "an admin"];

export function isUsableName(name: string): boolean {
  return name !== "" && !RESERVED_NAMES.includes(nameKey(name));
}

export function toName(typed: string): string {
  const name = tidyLabel(typed);
  if (isUsableName(name)) return name;
  throw new PierError("invalid_request", name ? `Pier uses the name ${name} itself. Use another.` : "Give a name.");
}

/** Undefined if the text is no address. Providers ignore the case of an address, and so does Pier. */
export function readEmail(text: string): { email: string; domain: string } | undefined {
  const [, local, typedDomain = ""] = /^([^\s@\p{Cc}]+)@(\S+)$/u.exec(text.trim()) ?? [];
  const domain = readDomain(typedDomain);
  // Only ASCII is folded. Otherwise the Kelvin sign, for one, would pass for a k.
  const folded = local?.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
  return folded && domain ? { email: `${folded}@${domain}`, domain } : undefined;
}

export function toEmail(typed: string | null): string | null {
  if (!typed?.trim()) return null;
  const read = readEmail(typed);
  if (read) return read.email;
  throw new PierError("invalid_request", `${JSON.stringify(typed)} is not an email address.`);
}

export function toEmailDomain(typed: string): string {
  const domain = readDomain(typed.trim().replace(/^\*?@/, ""));
  if (domain) return domain;
  throw new PierError("invalid_request", "Give the part of an address that follows the @, such as example.com.");
}

function readDomain(text: string): string | undefined {
  const domain = /^[^/?#\\]+$/.test(text) ? domainToASCII(text) : "";
  return /^[a-z0-9-]+(\.[a-z0-9-]+)+$/.test(domain) ? domain : undefined;
}

/**
 * Gives only the rights that were named.
 * @param kept Workspaces that are taken as they are, since they may be missing at the moment, or on this node.
 */
export async function toRights(
  typed: Partial<Rights>,
  all: Directories,
  kept: string[] = [],
): Promise<Partial<Rights>> {
  const { admin, trusted, workspaces, models, budget } = typed;
  const resolved = workspaces?.map((path) => (kept.includes(path) ? path : toWorkspace(path, all)));
  const rights = {
    admin,
    trusted,
    workspaces: resolved && [...new Set(await Promise.all(resolved))],
    models: models && toModels(models),
    budget,
  };
  return Object.fromEntries(Object.entries(rights).filter(([, value]) => value !== undefined));
}

/** A relative path is refused, since the person cannot see the directory from which it would start. */
export async function toWorkspace(typed: string, allowed: Directories): Promise<string> {
  const path = typed.trim();
  if (isWholePath(path)) return allowed.resolve(path);
  throw new PierError("bad_directory", "Give the workspace's whole path on the server, such as /srv/app or ~/code.");
}

export function toModels(typed: readonly string[]): string[] {
  const models = typed.map(tidyLabel).filter(Boolean);
  const unusable = models.find((model) => !/^[^/*]+\/(\*|[^*]+)$/.test(model));
  if (unusable === undefined) return [...new Set(models)];
  throw new PierError("invalid_request", `Give each model as provider/id or provider/*, not as ${unusable}.`);
}

/** Whether `after` reaches less of the host than `before`. */
export function isNarrower(before: Rights, after: Rights): boolean {
  if (after.admin) return false;
  const isKept = (path: string): boolean => after.workspaces.some((kept) => contains(kept, path));
  return before.admin || (before.trusted && !after.trusted) || !before.workspaces.every(isKept);
}

export function describeRights({ admin, trusted, workspaces, models, budget }: Rights): string {
  const member = `a member${trusted ? ", trusted with the host," : ""} with ${workspaces.join(", ") || "no workspace"}`;
  const parts = [
    admin ? "an admin" : member,
    ...(models ? [`models: ${models.join(", ") || "none"}`] : []),
    ...(budget === null ? [] : [`${dollars(budget)} a month`]),
  ];
  return parts.join("; ");
}

/** Empty if nothing differs. */
export function describeChanges(before: User, after: User): string {
  const [was, is] = [factsAbout(before), factsAbout(after)];
  const changed = Object.keys(is).filter((fact) => was[fact] !== is[fact]);
  return changed.map((fact) => `${fact} from ${was[fact]} to ${is[fact]}`).join("; ");
}

function factsAbout({ name, email, admin, trusted, workspaces, models, budget }: User): Record<string, string> {
  const member = trusted ? "trusted member" : "member";
  return {
    name,
    email: email ?? "none",
    role: admin ? "admin" : member,
    workspaces: workspaces.join(", ") || "none",
    models: models ? models.join(", ") || "none" : "all",
    budget: budget === null ? "none" : dollars(budget),
  };
}
