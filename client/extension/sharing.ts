/** `/pier share`, `/pier allow` and `/pier deny`: who may watch the terminal's session, and who may drive it. */

import { oneLine } from "../cli/terminal.ts";
import type { Link, Pier } from "../index.ts";
import type { Hold } from "./hold.ts";

const RISK = "They can then run any command on this machine, as you.";

/** Resolves with the new link's URL. */
export async function share(hold: Hold, words: string[]): Promise<string> {
  const role = words[0]?.toLowerCase() === "driver" ? "driver" : "viewer";
  const label = words.slice(words[0]?.toLowerCase() === role ? 1 : 0).join(" ") || undefined;
  const { url, link } = await clientOf(hold).share(hold.session, { role, label });
  if (role === "driver") setAllowed(hold, link.id, true);
  return url;
}

/** Resolves with what to tell the person, if anything. */
export async function choose(hold: Hold, allowed: boolean): Promise<string | undefined> {
  const { drivers, dialogs } = hold.mirror;
  const offered = (await driversOf(hold)).filter(({ id }) => drivers.has(id) !== allowed);
  if (offered.length === 0) {
    return allowed ? "No driver's link is waiting. Make one with /pier share driver NAME." : "Only you can drive.";
  }
  const title = allowed ? `Who may drive? ${RISK}` : "Who is only to view again?";
  // This is the terminal's own dialog. Viewers must not see it, let alone answer it.
  const chosen = await dialogs.local.select(
    title,
    offered.map(({ label }) => label),
  );
  const driver = offered.find(({ label }) => label === chosen);
  if (!driver) return undefined;
  setAllowed(hold, driver.id, allowed);
  return `${driver.label} ${allowed ? "can drive" : "only views"} now.`;
}

/** The drivers' links, and the people with whom the session is shared as drivers. */
async function driversOf(hold: Hold): Promise<{ id: string; label: string }[]> {
  const client = clientOf(hold);
  const [links, shares] = await Promise.all([client.links(hold.session), client.team.shares(hold.session)]);
  const driving = new Set(shares.filter(({ role }) => role === "driver").map(({ user }) => user));
  const people = driving.size > 0 ? await client.team.people() : [];
  const others = people.filter(({ id }) => id !== client.access.user?.id && (driving.has(id) || driving.has("team")));
  return [
    ...links.filter(({ role }) => role === "driver").map((link) => ({ id: link.id, label: describe(link) })),
    ...others.map(({ id, name }) => ({ id, label: oneLine(name) })),
  ];
}

function setAllowed(hold: Hold, id: string, allowed: boolean): void {
  if (allowed) hold.mirror.drivers.add(id);
  else hold.mirror.drivers.delete(id);
  hold.wake();
}

function describe({ id, label }: Link): string {
  return label ? `${oneLine(label)} (link ${id})` : `Link ${id}`;
}

function clientOf({ client, stage, isAway }: Hold): Pier {
  if (client && !isAway && stage.name === "holding") return client;
  throw new Error("That needs the server, and this terminal is not connected to it at the moment.");
}
