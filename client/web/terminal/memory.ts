/** What this tab remembers of its terminal pane, across a reload or a visit to another session. */

import { terminalsShown } from "../state/panels.ts";
import { remember, storageKey } from "../util/signal.ts";

/** The session whose pane has been drawn since the person last showed or hid one. */
const DRAWN_KEY = storageKey("terminals drawn");
terminalsShown.subscribe(() => remember(DRAWN_KEY, "", sessionStorage));

/** False if the pane is only coming back with its page. */
export function isJustAskedFor(session: string): boolean {
  return sessionStorage.getItem(DRAWN_KEY) !== session;
}

export function rememberDrawn(session: string): void {
  remember(DRAWN_KEY, session, sessionStorage);
}

export function lastChosen(session: string): string | undefined {
  return sessionStorage.getItem(storageKey(`terminal ${session}`)) ?? undefined;
}

export function rememberChosen(session: string, terminal: string | undefined): void {
  remember(storageKey(`terminal ${session}`), terminal ?? "", sessionStorage);
}
