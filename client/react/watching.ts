/** Hooks that redraw a component when a client or a session changes. */

import { useEffect, useState, useSyncExternalStore } from "react";
import { Coalescer, STANDARD_TIMERS } from "../../local/coalescer.ts";
import type { ListView, Pier, Session, Status, View } from "../index.ts";

export interface ViewOptions {
  /** Redraws no more often than this, which leaves the thread free for typing while a reply streams. Default: 0. */
  throttleMs?: number | undefined;
}

export function useStatus(pier: Pier): Status {
  return useSyncExternalStore(pier.subscribe, () => pier.status);
}

/** The session list, which is kept up to date while the component is mounted. */
export function useSessionList({ sessions }: Pier): ListView {
  return useSyncExternalStore(sessions.subscribe, () => sessions.view);
}

/** Redraws only when the part has changed. `read` must return a part of the session, and not build a new object. */
export function useSessionPart<Part>(session: Session, read: (session: Session) => Part): Part {
  return useSyncExternalStore(session.subscribe, () => read(session));
}

/** What to draw, with streaming text. */
export function useView(session: Session, { throttleMs = 0 }: ViewOptions = {}): View {
  const [view, setView] = useState(session.view);
  useEffect(() => {
    let drawn = session.view;
    const redraws = new Coalescer(STANDARD_TIMERS, () => {
      drawn = session.view;
      setView(drawn);
    });
    const unsubscribe = session.subscribe(() => {
      if (drawn !== session.view) redraws.throttle(throttleMs);
    });
    setView(drawn);
    return () => {
      unsubscribe();
      redraws.cancel();
    };
  }, [session, throttleMs]);
  // The first render with another session still has the previous session's view in its state.
  return view.session === session.id ? view : session.view;
}
