/**
 * Where the page keeps its token.
 *
 * A tab stays with the token that it came in with. A guest's is remembered apart from the owner's, so that trying a
 * link does not sign the owner out.
 */

import type { Access } from "../../index.ts";
import { fragment } from "./route.ts";
import { remember, storageKey } from "./signal.ts";

const TAB = storageKey("token");
const OWNER = storageKey("token owner");
const LAST_GUEST = storageKey("token guest");

/** Takes a link's token out of the address bar, or else finds one that has worked before. */
export function takeToken(): string | null {
  const fields = fragment();
  const token = fields.get("token");
  if (token) sessionStorage.setItem(TAB, token);
  if (token !== null) {
    fields.delete("token");
    history.replaceState(null, "", fields.size > 0 ? `#${fields}` : location.pathname);
  }
  const keys = [OWNER, guestKey(fields.get("session")), LAST_GUEST];
  return sessionStorage.getItem(TAB) ?? keys.map((key) => localStorage.getItem(key)).find(Boolean) ?? null;
}

/** Only once it has worked, so that a stale link does not replace a good token. */
export function keepToken(token: string, { role, session }: Access): void {
  for (const key of role === "owner" ? [OWNER] : [guestKey(session), LAST_GUEST]) remember(key, token);
  if (role === "owner") sessionStorage.removeItem(TAB);
}

/** With no token, forgets them all. */
export function forgetToken(token?: string): void {
  sessionStorage.removeItem(TAB);
  for (const key of Object.keys(localStorage)) {
    if (key.startsWith(TAB) && (!token || localStorage.getItem(key) === token)) localStorage.removeItem(key);
  }
}

function guestKey(session: string | null): string {
  return `${LAST_GUEST} ${session}`;
}
