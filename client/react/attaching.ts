/** Keeps a session attached for as long as a component is mounted. */

import { useMemo } from "react";
import type { Pier, PierError, Session } from "../index.ts";
import { type Source, useResource } from "./resource.ts";

export interface SessionState {
  /** Undefined until the session's first snapshot has come. */
  session: Session | undefined;
  /** Why the session could not be attached, or why it has stopped updating since. */
  error: PierError | undefined;
}

/**
 * The sessions that were left during an outage, by client and id. They stay attached until the server is back, since a
 * person who returned to one could not load it again.
 */
const kept = new WeakMap<Pier, Map<string, Session>>();

/** Does nothing while `pier` or `id` is undefined. */
export function useSession(pier: Pier | undefined, id: string | undefined): SessionState {
  const source = useMemo((): Source<Session> | undefined => {
    if (!pier || id === undefined) return undefined;
    return { open: () => attach(pier, id), close: (session) => detach(pier, session) };
  }, [pier, id]);
  const [session, error] = useResource(source);
  return { session, error };
}

async function attach(pier: Pier, id: string): Promise<Session> {
  const session = kept.get(pier)?.get(id);
  kept.get(pier)?.delete(id);
  return session ?? pier.attach(id);
}

function detach(pier: Pier, session: Session): void {
  const sessions = pier.status === "reconnecting" ? keptDuringOutage(pier) : undefined;
  if (sessions && !sessions.has(session.id)) sessions.set(session.id, session);
  else session.detach();
}

function keptDuringOutage(pier: Pier): Map<string, Session> {
  const existing = kept.get(pier);
  if (existing) return existing;

  const sessions = new Map<string, Session>();
  kept.set(pier, sessions);
  const unsubscribe = pier.subscribe(() => {
    if (pier.status === "reconnecting") return;
    unsubscribe();
    kept.delete(pier);
    for (const session of sessions.values()) session.detach();
  });
  return sessions;
}
