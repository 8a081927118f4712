/**
 * Where the page keeps its token.
 *
 * A guest's is remembered apart from the owner's, so that trying a link does not sign the owner out. The tab in which
 * the link was opened goes on using it for that session.
 */

import { clear } from "idb-keyval";
import type { Access, OutboxStorage } from "../../index.ts";
import { fragment } from "./route.ts";
import { remember, storageKey } from "./signal.ts";

const UNTRIED = storageKey("token");
const OWNER = storageKey("token owner");
const LAST_GUEST = storageKey("token guest");

const signOuts = new BroadcastChannel(storageKey("sign out"));
signOuts.onmessage = leave;

/** Takes a link's token out of the address bar, or else finds one that has worked before. */
export function takeToken(): string | null {
  const fields = fragment();
  const token = fields.get("token");
  if (token) sessionStorage.setItem(UNTRIED, token);
  if (token !== null) {
    fields.delete("token");
    history.replaceState(null, "", fields.size > 0 ? `#${fields}` : location.pathname);
  }
  const guest = guestKey(fields.get("session"));
  const ofTab = [UNTRIED, guest].map((key) => sessionStorage.getItem(key));
  const ofBrowser = [OWNER, guest, LAST_GUEST].map((key) => localStorage.getItem(key));
  return [...ofTab, ...ofBrowser].find(Boolean) ?? null;
}

/** Only once it has worked, so that a stale link does not replace a good token. */
export function keepToken(token: string, { role, session }: Access): void {
  for (const key of role === "owner" ? [OWNER] : [guestKey(session), LAST_GUEST]) remember(key, token);
  sessionStorage.removeItem(UNTRIED);
  if (role === "owner") remove(sessionStorage, UNTRIED);
  else sessionStorage.setItem(guestKey(session), token);
}

export function forgetToken(token: string): void {
  for (const storage of [sessionStorage, localStorage]) remove(storage, UNTRIED, token);
}

/** Forgets tokens, drafts and all, and takes every tab back to the door. */
export async function signOut(): Promise<void> {
  remove(localStorage, storageKey(""));
  // A private window may have no IndexedDB.
  await clear().catch(() => {});
  signOuts.postMessage(null);
  leave();
}

/** Unanswered commands outlast their tab. They are kept by token, so that none is sent again under another role. */
export function outboxStorage(token: string): OutboxStorage {
  const prefix = storageKey(`outbox ${token.slice(-8)} `);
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

function leave(): void {
  remove(sessionStorage, UNTRIED);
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
