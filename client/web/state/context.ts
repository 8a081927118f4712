/** The client and the open session, and hooks that follow them. */

import { createContext, use, useEffect, useState, useSyncExternalStore } from "react";
import type { Pier, Session, Snapshot, Status, View } from "../../index.ts";
import * as hooks from "../../react/index.ts";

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
  return hooks.useStatus(usePier());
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
  return hooks.useSessionPart(useSession(), read);
}

/** The latest snapshot. Streaming text does not cause a redraw. */
export function useSnapshot(): Snapshot {
  return useSessionPart(({ snapshot }) => snapshot);
}

export function useView(): View {
  return hooks.useView(useSession(), { throttleMs: REDRAW_MS });
}

export interface Rights {
  /** May manage the server: its models, its workspaces and its people. */
  admin: boolean;
  /** Owns the open session or, outside a session, may make one. */
  owns: boolean;
  /** Owns it, and may run a project's own code on the host. */
  ownsHost: boolean;
  drives: boolean;
  /** Drives, and no terminal holds the session. Its branches need this. */
  drivesHere: boolean;
  /** Drives here, on a server that offers `!`, terminals and files. */
  usesFiles: boolean;
  /** May rename the session, and choose its model. */
  configures: boolean;
}

const NO_SESSION = (): (() => void) => () => {};

/** What the person may do now, in the open session if there is one. A control that would be refused is not shown. */
export function useRights(): Rights {
  const { access, link, directAccess } = usePier();
  const session = use(SessionContext);
  const signedIn = useStatus() !== "closed";
  const subscribe = session?.subscribe ?? NO_SESSION;
  const role = useSyncExternalStore(subscribe, () => session?.role ?? access.role);
  // Undefined unless a terminal holds the session.
  const isAllowed = useSyncExternalStore(subscribe, () =>
    session?.snapshot.hold?.drivers.includes(link ?? access.user?.id ?? ""),
  );
  const owns = signedIn && role === "owner";
  const drives = owns || (signedIn && role === "driver" && isAllowed !== false);
  const isHeld = isAllowed !== undefined;
  const drivesHere = drives && !isHeld;
  return {
    admin: owns && (access.user?.admin ?? true),
    owns,
    ownsHost: owns && (access.user?.trusted ?? true),
    drives,
    drivesHere,
    usesFiles: drivesHere && directAccess,
    configures: owns || (drives && isHeld),
  };
}

/** While the open session is shown from the browser's copy: when that copy was last known to be current. */
export function useKeptAt(): number | undefined {
  const session = use(SessionContext);
  return useSyncExternalStore(session?.subscribe ?? NO_SESSION, () =>
    session?.error ? undefined : session?.view.keptAt,
  );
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
