/** The number on the installed app's icon. The service worker sets it too, from each push. */

import type { Pier } from "../../index.ts";

export function showBadge(count: number): void {
  // A browser may refuse, for example while the app is not installed.
  navigator.setAppBadge?.(count).catch(() => {});
}

/** Keeps the number of the sessions that wait for an answer on the icon. */
export function followWaiting(pier: Pier): () => void {
  const update = (): void => {
    const { sessions, loaded } = pier.sessions.view;
    if (pier.error?.code === "unauthorized") showBadge(0);
    else if (loaded && pier.status === "live") showBadge(sessions.filter(({ waiting }) => waiting).length);
  };
  const stops = [pier.sessions.subscribe(update), pier.subscribe(update)];
  return () => {
    for (const stop of stops) stop();
  };
}
