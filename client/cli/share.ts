/** `pier share`, `pier links` and `pier token`. */

import { toMs } from "../../local/duration.ts";
import { isLoopback } from "../../protocol/reach.ts";
import { TEAM } from "../../protocol/team.ts";
import { nameKey } from "../../protocol/text.ts";
import { type GuestRole, type Link, type Pier, PierError } from "../index.ts";
import { findUser, linkId, sessionId } from "./ids.ts";
import { locate, type ServerLocation, withServer } from "./locate.ts";
import { localTime, oneLine, warn } from "./terminal.ts";

const DRIVERS_GET = "unless the session is sandboxed, a driver can run any command as the server's user";

export interface ShareOptions {
  role: GuestRole;
  expires?: string | undefined;
  label?: string | undefined;
  /** These two name a person, or the team, in place of a link. */
  with?: string | undefined;
  stop?: string | undefined;
}

/** Writes only the link to stdout. Everything else goes to stderr. */
export async function share(pier: Pier, id: string, options: ShareOptions): Promise<void> {
  const { role, expires, label } = options;
  if (options.with !== undefined) return shareWith(pier, id, options.with, role);
  if (options.stop !== undefined) return shareWith(pier, id, options.stop, null);
  const expiresInMs = toLifetime(expires);
  const { url, link } = await pier.share(await sessionId(pier, id), { role, expiresInMs, label });
  process.stdout.write(`${url}\n`);

  warn(`a ${role}'s link, which ${expiry(link)}. To end it: pier revoke ${link.id}`);
  if (role === "driver") warn(DRIVERS_GET);
  if (isLoopback(url)) {
    warn("this address works only on this machine; for others, start the server with --public-url");
  }
}

/** @param name A person's name, or "team". */
async function shareWith(pier: Pier, id: string, name: string, role: GuestRole | null): Promise<void> {
  const person = nameKey(name) === TEAM ? { id: TEAM, name: "the team" } : findUser(await pier.team.people(), name);
  const session = await sessionId(pier, id);
  const wasShared = (await pier.team.shares(session)).some(({ user }) => user === person.id);
  await pier.team.share(session, person.id, role);
  if (role) warn(`shared with ${oneLine(person.name)}, as a ${role}`);
  else warn(`${wasShared ? "no longer" : "it was not"} shared with ${oneLine(person.name)}`);
  if (role === "driver") warn(DRIVERS_GET);
}

export function toLifetime(expires: string | undefined): number | undefined {
  const ms = expires === undefined ? undefined : Math.ceil(toMs(expires, "--expires"));
  if (ms === 0) throw new PierError("invalid_request", "--expires must be above zero. Leave it out for never.");
  return ms;
}

export async function listLinks(pier: Pier, id: string | undefined): Promise<void> {
  const links = await pier.links(id === undefined ? undefined : await sessionId(pier, id));
  if (links.length === 0) process.stderr.write("No links. Make one with: pier share ID\n");
  for (const link of links) {
    const columns = [link.id, link.role, link.session, expiry(link), oneLine(link.label ?? "")];
    process.stdout.write(`${columns.join("  ").trimEnd()}\n`);
  }
}

export async function revokeLink(pier: Pier, id: string): Promise<void> {
  await pier.revoke(await linkId(pier, id));
}

export async function printOwnerLink(where: ServerLocation, rotate: boolean): Promise<void> {
  const { base, token } = locate(where);
  await withServer(where, async (pier) => {
    if (pier.access.role !== "owner") throw new PierError("forbidden", "This token is a guest's, not the owner's.");
    const current = rotate ? await pier.rotateToken() : token;
    process.stdout.write(`${base}/#token=${encodeURIComponent(current)}\n`);
  });
}

function expiry({ expiresAt }: Link): string {
  return expiresAt === null ? "never expires" : `expires ${localTime(expiresAt)}`;
}
