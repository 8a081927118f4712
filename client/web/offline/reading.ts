/** Gives the client library what the browser has kept. */

import { useSyncExternalStore } from "react";
import type { KeptState } from "../../index.ts";
import { useStatus } from "../state/context.ts";
import { readServer, readSession } from "../state/kept.ts";
import { Signal } from "../util/signal.ts";

/** The ids of the sessions that have a copy. Known only in a page that has opened on what was kept. */
const copied = new Signal<ReadonlySet<string> | undefined>(undefined);

export function keptFor(token: string): KeptState {
  return {
    async server() {
      // With no service worker the page has just come from the server, so the connection is worth waiting for.
      if (!navigator.serviceWorker?.controller) return undefined;
      const record = await readServer(token);
      copied.set(record && new Set(record.saved.map(({ id }) => id)));
      return record;
    },
    session: (id) => readSession(token, id),
  };
}

/** Call this once the page is connected. From then on copies come and go, and the set above would be wrong. */
export function forgetWhichAreKept(): void {
  copied.set(undefined);
}

/** Returns a function that is false for a session that is known to need the server, while the server is away. */
export function useCanOpen(): (session: string) => boolean {
  const ids = useSyncExternalStore(copied.subscribe, copied.get);
  const live = useStatus() === "live";
  return (session) => live || !ids || ids.has(session);
}
