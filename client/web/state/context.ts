/** The client and the open session, and hooks that follow them. */

import { createContext, use, useEffect, useState, useSyncExternalStore } from "react";
import type { Pier, Session, Snapshot, Status, View } from "../../index.ts";
import { coalesce } from "../util/paced.ts";

export const PierContext = createContext<Pier | null>(null);
export const SessionContext = createContext<Session | null>(null);

/** Streaming text is drawn this often at most, which leaves the thread free for typing. */
const REDRAW_MS = 50;

export function usePier(): Pier {
  return use(PierContext) as Pier;
}

export function useSession(): Session {
  return use(SessionContext) as Session;
}

export function useStatus(): Status {
  const pier = usePier();
  return useSyncExternalStore(pier.subscribe, () => pier.status);
}

/**
 * Throws unless the server is connected. Use it for an action that ends by opening something: if that waited in the
 * outbox, the page would change long after the click.
 */
export function requireServer(pier: Pier, what: string): void {
  if (pier.status !== "live") throw new Error(`${what} while the server is out of reach.`);
}

/** Redraws only when the part that is read has changed. */
export function useSessionPart<Part>(read: (session: Session) => Part): Part {
  const session = useSession();
  return useSyncExternalStore(session.subscribe, () => read(session));
}

/** The latest snapshot. Streaming text does not cause a redraw. */
export function useSnapshot(): Snapshot {
  return useSessionPart(({ snapshot }) => snapshot);
}

export function useView(): View {
  const session = useSession();
  const [view, setView] = useState(session.view);
  useEffect(() => {
    let drawn = session.view;
    const updates = coalesce(() => {
      drawn = session.view;
      setView(drawn);
    });
    const unsubscribe = session.subscribe(() => {
      if (drawn !== session.view) updates.throttle(REDRAW_MS);
    });
    setView(drawn);
    return () => {
      unsubscribe();
      updates.cancel();
    };
  }, [session]);
  return view;
}

/** What the person may do now. A control that would be refused is not shown. */
export function useRights(): { owns: boolean; drives: boolean } {
  const { role } = usePier().access;
  const signedIn = useStatus() !== "closed";
  return { owns: signedIn && role === "owner", drives: signedIn && role !== "viewer" };
}

/** The server's time, renewed every `everyMs` while `ticking`. */
export function useNow(ticking = true, everyMs = 1000): number {
  const pier = usePier();
  const [, tick] = useState(0);
  useEffect(() => {
    if (!ticking) return;
    const timer = setInterval(() => tick((count) => count + 1), everyMs);
    return () => clearInterval(timer);
  }, [ticking, everyMs]);
  return pier.now();
}
