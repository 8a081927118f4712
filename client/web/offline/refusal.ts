/** What happens to the kept state, on the screen and in the storage, when the server refuses a token. */

import type { Pier } from "../../index.ts";
import { eraseKept, readServer } from "../state/kept.ts";
import { storageKey } from "../util/signal.ts";

/** Tells the other tabs that what was kept for some token is gone. */
const erasures = new BroadcastChannel(storageKey("kept erased"));

export function eraseRefused(token: string): void {
  void eraseKept(token).then(() => erasures.postMessage(null));
}

/**
 * Resolves once the server has accepted the token, and rejects if the client closes first. Until then the page shows
 * what was kept, so it reloads if another tab erases that.
 */
export async function untilAccepted(pier: Pier, token: string): Promise<void> {
  const reloadIfErased = async (): Promise<void> => {
    if (!(await readServer(token)) && pier.status === "reconnecting") location.reload();
  };
  erasures.addEventListener("message", reloadIfErased);
  while (pier.status === "reconnecting") await nextChange(pier);
  erasures.removeEventListener("message", reloadIfErased);
  if (pier.error) throw pier.error;
}

function nextChange(pier: Pier): Promise<void> {
  return new Promise((resolve) => {
    const unsubscribe = pier.subscribe(() => {
      unsubscribe();
      resolve();
    });
  });
}
