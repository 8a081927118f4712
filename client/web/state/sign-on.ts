/** A single sign-on that this tab has begun. It outlasts the visit to the provider. */

import { storageKey } from "../util/signal.ts";

const PENDING = storageKey("sign-on");

export interface PendingSignOn {
  /** The secret that ties the provider's answer to this tab. */
  verifier: string;
  /** Where in the app the person was going. */
  fragment: string;
}

export function keepSignOn(pending: PendingSignOn): void {
  sessionStorage.setItem(PENDING, JSON.stringify(pending));
}

/** Moves the provider's answer out of the address bar. An answer that this tab did not ask for is dropped. */
export function takeSignOn(): { verifier: string; query: string } | undefined {
  const { search: query, pathname, hash } = location;
  const fields = new URLSearchParams(query);
  if (!fields.has("state") || !(fields.has("code") || fields.has("error"))) return undefined;
  const pending = JSON.parse(sessionStorage.getItem(PENDING) ?? "null") as PendingSignOn | null;
  sessionStorage.removeItem(PENDING);
  history.replaceState(null, "", pathname + (pending?.fragment ?? hash));
  return pending ? { verifier: pending.verifier, query } : undefined;
}
