/** The person's preferences, stored in this browser. */

import { Stored } from "../util/signal.ts";

export type Theme = "system" | "light" | "dark";

export const displayName = new Stored("name", "");
export const theme = new Stored<Theme>("theme", "system");
export const notifying = new Stored("notifying", false);
/** Whether this browser wants Web Push, and whether a push may quote the transcript. */
export const pushing = new Stored("pushing", false);
export const pushingText = new Stored("pushing text", false);

export function followTheme(): void {
  const apply = (): void => document.documentElement.setAttribute("data-theme", theme.get());
  theme.subscribe(apply);
  apply();
}
