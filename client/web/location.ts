/** What the address bar holds. It is all in the fragment, which never reaches a server or its log. */

import { useSyncExternalStore } from "react";

const TOKEN_KEY = "pier.token";

function fragment(): URLSearchParams {
  return new URLSearchParams(location.hash.slice(1));
}

/** Moves the link's token out of the address bar and into this tab's storage. */
export function takeToken(): string | undefined {
  const fields = fragment();
  const token = fields.get("token");
  if (token) {
    sessionStorage.setItem(TOKEN_KEY, token);
    fields.delete("token");
    history.replaceState(null, "", fields.size > 0 ? `#${fields}` : location.pathname);
  }
  return sessionStorage.getItem(TOKEN_KEY) ?? localStorage.getItem(TOKEN_KEY) ?? undefined;
}

/** Shares the token with other tabs. Only once it has worked, so that a stale link does not sign them out. */
export function keepToken(token: string): void {
  localStorage.setItem(TOKEN_KEY, token);
  sessionStorage.removeItem(TOKEN_KEY);
}

export function linkTo(session: string): string {
  return `#${new URLSearchParams({ session })}`;
}

export const NEW_SESSION_LINK = "#new";

/** The session that the address names: an id, null for a new one, or undefined if it does not say. */
export function useChosenSession(): string | null | undefined {
  const hash = useSyncExternalStore(onHashChange, () => location.hash);
  return hash === NEW_SESSION_LINK ? null : (fragment().get("session") ?? undefined);
}

function onHashChange(listener: () => void): () => void {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
}
