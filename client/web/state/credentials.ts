/**
 * Where the page keeps its token.
 *
 * A guest token is stored separately from the owner token, so that trying a link does not sign the owner out. The tab
 * in which a link was opened keeps using that link's token for that session. If a guest has several links to one
 * session, all their tokens are kept, and other tabs use the token that allows the most.
 */

import { delMany, keys } from "idb-keyval";
import type { Access, OutboxStorage } from "../../index.ts";
import { remember, storageKey } from "../util/signal.ts";
import { eraseKept } from "./kept.ts";
import { forgetPlaces } from "./places.ts";
import { fragment } from "./route.ts";

const UNTRIED = storageKey("token");
const OWNER = storageKey("token owner");
const LAST_GUEST = storageKey("token guest");

const ERASE_WAIT_MS = 3000;

const signOuts = new BroadcastChannel(storageKey("sign out"));
signOuts.onmessage = leave;

/**
 * Returns the tokens to try, in order: the token in the address bar, which is removed from there, or else the tokens
 * that have worked before.
 */
export function takeTokens(): string[] {
  const fields = fragment();
  const token = fields.get("token");
  if (token) sessionStorage.setItem(UNTRIED, token);
  if (token !== null) {
    fields.delete("token");
    history.replaceState(null, "", fields.size > 0 ? `#${fields}` : location.pathname);
  }
  const session = fields.get("session");
  const untried = sessionStorage.getItem(UNTRIED);
  const ofTab = sessionStorage.getItem(guestKey(session));
  const owner = localStorage.getItem(OWNER);
  if (untried) return [untried];
  if (owner && !ofTab) return [owner];
  const guests = [...new Set([ofTab, ...guestTokens(session)])].filter((one) => one !== null);
  return guests.length > 0 ? guests : [localStorage.getItem(LAST_GUEST)].filter((one) => one !== null);
}

/** Call this only after the token has worked, so that a stale link does not replace a good token. */
export function keepToken(token: string, { role, session }: Access): void {
  if (role === "owner") {
    remember(OWNER, token);
    remove(sessionStorage, UNTRIED);
    return;
  }
  remember(`${guestKey(session)} ${role} ${token.slice(-8)}`, token);
  remember(LAST_GUEST, guestTokens(session)[0] ?? token);
  sessionStorage.removeItem(UNTRIED);
  sessionStorage.setItem(guestKey(session), token);
}

/** A guest's link does not count. */
export function isSignedIn(): boolean {
  return localStorage.getItem(OWNER) !== null;
}

/** Every token that has worked in this browser and has not been forgotten. */
export function storedTokens(): string[] {
  const names = Object.keys(localStorage).filter((key) => key.startsWith(UNTRIED));
  return names.flatMap((key) => localStorage.getItem(key) ?? []);
}

/** Forgets the token, and the commands that were waiting to be sent with it. */
export function forgetToken(token: string): void {
  for (const storage of [sessionStorage, localStorage]) remove(storage, UNTRIED, token);
  forgetOutbox(token);
}

export function forgetOutbox(token: string): void {
  remove(localStorage, outboxPrefix(token));
}

/** Forgets tokens, drafts and everything else that is stored, and returns every tab to the sign-in page. */
export async function signOut(): Promise<void> {
  remove(localStorage, storageKey(""));
  // IndexedDB may be missing, as in a private window, or may never answer. Neither must keep a tab signed in.
  const timeout = new Promise((resolve) => setTimeout(resolve, ERASE_WAIT_MS));
  await Promise.race([Promise.allSettled([eraseAttachments(), eraseKept()]), timeout]);
  signOuts.postMessage(null);
  leave();
}

/** Unanswered commands outlast their tab. They are stored per token, so that none is resent under another role. */
export function outboxStorage(token: string): OutboxStorage {
  const prefix = outboxPrefix(token);
  return {
    get length(): number {
      return localStorage.length;
    },
    key: (index) => localStorage.key(index)?.split(prefix)[1] ?? null,
    getItem: (name) => localStorage.getItem(prefix + name),
    setItem: (name, value) => localStorage.setItem(prefix + name, value),
    removeItem: (name) => localStorage.removeItem(prefix + name),
  };
}

/** Other servers on the origin keep their drafts' attachments in the same database. */
async function eraseAttachments(): Promise<void> {
  const all = await keys();
  await delMany(all.filter((key) => String(key).startsWith(storageKey(""))));
}

function leave(): void {
  remove(sessionStorage, storageKey(""));
  forgetPlaces();
  location.reload();
}

function remove(storage: Storage, prefix: string, value?: string): void {
  for (const key of Object.keys(storage)) {
    if (key.startsWith(prefix) && (value === undefined || storage.getItem(key) === value)) storage.removeItem(key);
  }
}

function guestKey(session: string | null): string {
  return `${LAST_GUEST} ${session}`;
}

/**
 * The session's guest tokens, with drivers' tokens first. A browser may also hold a token under the bare `key`, which
 * names no role, so that token is tried between the two groups.
 */
function guestTokens(session: string | null): string[] {
  const key = guestKey(session);
  const withRole = (role: string): string[] =>
    Object.keys(localStorage).filter((one) => one.startsWith(`${key} ${role} `));
  return [...withRole("driver"), key, ...withRole("viewer")].flatMap((one) => localStorage.getItem(one) ?? []);
}

function outboxPrefix(token: string): string {
  return storageKey(`outbox ${token.slice(-8)} `);
}
