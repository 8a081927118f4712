/** Lets any unique start of an id stand for the id. */

import { nameKey } from "../../protocol/text.ts";
import type { Pier, SessionSummary, UserName } from "../index.ts";
import { oneLine } from "./terminal.ts";

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

/**
 * A session's id starts with the time at which it was made, which takes this many characters. A shorter prefix that is
 * unique today could come to match the next session too.
 */
const TIME_LENGTH = 13;

const LISTED_MATCHES = 5;

/** Returns `given` itself if nothing matches, so that the server words the refusal. */
export async function sessionId(pier: Pier, given: string): Promise<string> {
  const start = given.trim();
  if (start === "") throw new Error("The session's id is empty. Find it with: pier ls");
  if (UUID.test(start)) return start;
  return onlyMatch(start, await allSessionIds(pier), "sessions");
}

export async function linkId(pier: Pier, given: string): Promise<string> {
  const start = given.trim();
  if (start === "") throw new Error("The link's id is empty. Find it with: pier links");
  const ids = (await pier.links()).map(({ id }) => id);
  return onlyMatch(start, ids, "links");
}

export async function deviceId(pier: Pier, given: string, user: string | undefined): Promise<string> {
  const ids = (await pier.devices.list(user)).devices.map(({ id }) => id);
  const id = given.trim() && onlyMatch(given.trim(), ids, "devices");
  if (ids.includes(id)) return id;
  throw new Error(`There is no device ${JSON.stringify(given)}. Find its id with: pier devices`);
}

/** Finds a person by their name, in any case, or by their id. */
const NAMES_SHOWN = 20;

export function findUser<User extends UserName>(users: User[], given: string): User {
  const user = users.find(({ id, name }) => nameKey(name) === nameKey(given) || id === given.trim());
  if (user) return user;
  const names = users.slice(0, NAMES_SHOWN).map(({ name }) => oneLine(name));
  const list = [...names, ...(users.length > NAMES_SHOWN ? ["and more"] : [])].join(", ");
  throw new Error(`There is no user ${JSON.stringify(given)}. The team has: ${list || "nobody"}`);
}

export async function* sessionPages(pier: Pier, archived: boolean | undefined): AsyncGenerator<SessionSummary[]> {
  let cursor: string | undefined;
  do {
    const page = await pier.list({ archived, cursor });
    yield page.sessions;
    cursor = page.next ?? undefined;
  } while (cursor !== undefined);
}

/** Includes the archived sessions. */
export async function allSessionIds(pier: Pier): Promise<string[]> {
  const sessions: SessionSummary[] = [];
  for (const archived of [false, true]) {
    for await (const page of sessionPages(pier, archived)) sessions.push(...page);
  }
  // A session that changed while the pages were read has moved to the first page, and may have been missed.
  sessions.push(...(await pier.list()).sessions);
  return [...new Set(sessions.map(({ id }) => id))];
}

/** Maps each id to a prefix that no other id has. Only UUIDs are shortened, since other ids may have a meaning. */
export function shortIds(ids: readonly string[]): Map<string, string> {
  const sorted = ids.toSorted();
  const entries = sorted.map((id, index): [string, string] => {
    const neighbours = [sorted[index - 1], sorted[index + 1]];
    let length = UUID.test(id) ? TIME_LENGTH : id.length;
    while (length < id.length && neighbours.some((other) => other?.startsWith(id.slice(0, length)))) length++;
    return [id, id.slice(0, length)];
  });
  return new Map(entries);
}

function onlyMatch(start: string, ids: string[], kind: string): string {
  if (ids.includes(start)) return start;
  const matches = ids.filter((id) => id.startsWith(start));
  if (matches.length <= 1) return matches[0] ?? start;
  const listed = matches.slice(0, LISTED_MATCHES).join(", ") + (matches.length > LISTED_MATCHES ? ", …" : "");
  throw new Error(`The ids of ${matches.length} ${kind} start with ${start}. Give more of the id: ${listed}`);
}
