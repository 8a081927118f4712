/** What happens to the kept state, on the screen and in the storage, when the server refuses a token. */

import type { Pier } from "../../index.ts";
import { eraseKept } from "../state/kept.ts";
import { storageKey } from "../util/signal.ts";

/** Carries each token that the server has refused to the other tabs. */
const refusals = new BroadcastChannel(storageKey("token refused"));

export function eraseRefused(token: string): void {
  void eraseKept(token).then(() => refusals.postMessage(token));
}

/**
 * Resolves once the server has accepted the token, and rejects if the client closes first. Until then the page shows
 * what was kept, so a refusal in another tab counts here too.
 */
export async function untilAccepted(pier: Pier, token: string): Promise<void> {
  const closeIfRefused = ({ data }: MessageEvent<unknown>): void => {
    if (data === token) pier.closeAsRefused();
  };
  refusals.addEventListener("message", closeIfRefused);
  while (pier.status === "reconnecting") await nextChange(pier);
  refusals.removeEventListener("message", closeIfRefused);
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
