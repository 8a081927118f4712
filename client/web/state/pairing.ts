/** A pairing link that this tab has opened and not yet used. It outlasts a reload. */

import { newKey } from "../../requests.ts";
import { storageKey } from "../util/signal.ts";
import { fragment } from "./route.ts";

const PENDING = storageKey("pairing");

export interface PendingPairing {
  url: string;
  /** Lets this tab, and no other, ask again if the answer is lost. */
  key: string;
  /** The person's name, if an admin made the link for them. */
  invited?: string | undefined;
}

/** Moves a pairing link out of the address bar. A token in the address bar wins over an earlier pairing link. */
export function takePairing(): PendingPairing | undefined {
  const fields = fragment();
  const code = fields.get("pair");
  if (fields.has("token")) sessionStorage.removeItem(PENDING);
  const earlier = JSON.parse(sessionStorage.getItem(PENDING) ?? "null") as PendingPairing | null;
  if (!code || fields.has("token")) return earlier ?? undefined;

  const url = `${new URL(".", location.href)}#${new URLSearchParams({ pair: code })}`;
  const pairing = earlier?.url === url ? earlier : { url, key: newKey(), invited: fields.get("invited") ?? undefined };
  sessionStorage.setItem(PENDING, JSON.stringify(pairing));
  history.replaceState(null, "", location.pathname);
  return pairing;
}

export function forgetPairing(): void {
  sessionStorage.removeItem(PENDING);
}
