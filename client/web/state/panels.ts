/** Which side panels are open. */
import { remember, Signal, storageKey } from "../util/signal.ts";

/** On a narrow screen the sidebar is a drawer. */
export const drawerOpen = new Signal(false);

export const filesShown = new Signal(false);

/** The open review's `since`, as `changes` takes it. */
export const reviewSince = new Signal<string | undefined>(undefined);

const TERMINALS_KEY = storageKey("terminals shown");

/** The id of the session whose terminals this tab shows, or "". It outlasts a reload, as the terminals do. */
export const terminalsShown = new Signal(sessionStorage.getItem(TERMINALS_KEY) ?? "");
terminalsShown.subscribe(() => remember(TERMINALS_KEY, terminalsShown.get(), sessionStorage));

export function toggleTerminals(session: string): void {
  terminalsShown.set(terminalsShown.get() === session ? "" : session);
}
