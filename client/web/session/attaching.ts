/** Keeps the open session attached. */

import { useEffect, useState } from "react";
import type { Pier, Session } from "../../index.ts";
import { usePier } from "../state/context.ts";

/**
 * Sessions that the person left during an outage. They stay attached, because they could not be loaded again until the
 * server is back.
 */
const kept = new Map<string, Session>();

export function useAttached(id: string): { session?: Session; failure?: Error } {
  const pier = usePier();
  const [outcome, setOutcome] = useState<{ session?: Session; failure?: Error }>({});
  useEffect(() => {
    const attaching = Promise.resolve(kept.get(id) ?? pier.attach(id));
    kept.delete(id);
    attaching.then(
      (session) => setOutcome({ session }),
      (failure: Error) => setOutcome({ failure }),
    );
    return () => {
      attaching.then((session) => letGo(pier, session)).catch(() => {});
    };
  }, [pier, id]);
  return outcome;
}

function letGo(pier: Pier, session: Session): void {
  if (pier.status === "live" || kept.has(session.id)) {
    session.detach();
    return;
  }
  kept.set(session.id, session);
  const unsubscribe = pier.subscribe(() => {
    if (pier.status !== "live") return;
    unsubscribe();
    if (kept.get(session.id) === session && kept.delete(session.id)) session.detach();
  });
}
