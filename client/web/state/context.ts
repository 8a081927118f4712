/** The client and the open session, and hooks that follow them. */

import { createContext, use, useEffect, useState, useSyncExternalStore } from "react";
import type { Pier, Session, Snapshot, Status, View } from "../../index.ts";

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

/** Redraws only when the part that is read has changed. */
export function useSessionPart<Part>(read: (session: Session) => Part): Part {
  const session = useSession();
  return useSyncExternalStore(session.subscribe, () => read(session));
}

/** Does not change with streaming text. */
export function useSnapshot(): Snapshot {
  return useSessionPart(({ snapshot }) => snapshot);
}

export function useView(): View {
  const session = useSession();
  const [view, setView] = useState(session.view);
  useEffect(() => {
    let timer: number | undefined;
    let drawn: View | undefined;
    const draw = (): void => {
      timer = drawn === session.view ? undefined : setTimeout(draw, REDRAW_MS);
      drawn = session.view;
      setView(drawn);
    };
    const unsubscribe = session.subscribe(() => timer === undefined && draw());
    draw();
    return () => {
      unsubscribe();
      clearTimeout(timer);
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

/** The server's time, renewed each second while `ticking`. */
export function useNow(ticking = true): number {
  const pier = usePier();
  const [, tick] = useState(0);
  useEffect(() => {
    if (!ticking) return;
    const timer = setInterval(() => tick((count) => count + 1), 1000);
    return () => clearInterval(timer);
  }, [ticking]);
  return pier.now();
}
