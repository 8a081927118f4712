/** Saves the session list and the open session as the server confirms them. */

import { Coalescer, STANDARD_TIMERS } from "../../../local/coalescer.ts";
import { type KeptServer, LIMITS, type Pier, type Session } from "../../index.ts";
import { storedTokens } from "../state/credentials.ts";
import { createKept, eraseSession, saveServer, saveSession, tidyKept } from "../state/kept.ts";
import { route } from "../state/route.ts";
import { newestPage } from "./newest-page.ts";
import { forgetWhichAreKept } from "./reading.ts";
import { eraseRefused } from "./refusal.ts";

const SAVE_EVERY_MS = 1000;

/** The token of each client that the server has accepted. Each resolves once its record is in the database. */
const tokens = new WeakMap<Pier, Promise<string>>();

/** Call this once the server has accepted the token, and the token is stored. */
export function keepForOffline(pier: Pier, token: string): void {
  forgetWhichAreKept();
  const isSignedIn = (): boolean => !pier.error && storedTokens().includes(token);
  const created = createKept(token, describe(pier), isSignedIn).then(() => token);
  tokens.set(pier, created);
  // This token may have replaced another, or be one too many.
  void created.then(() => tidyKept(storedTokens()));

  keepList(pier);
  pier.subscribe(() => {
    if (pier.error?.code === "unauthorized") eraseRefused(token);
  });
}

/** Keeps a copy of the session until the returned function is called. */
export function keepSession(pier: Pier, session: Session): () => void {
  /** Undefined while the session is unconfirmed, so that a kept copy is never saved as if it were current. */
  let current: Pick<Session, "snapshot" | "view"> | undefined;
  const save = (): void => {
    if (!current || session.error?.code === "not_found") return;
    const page = newestPage(current.snapshot, current.view, pier.heardAt);
    if (page) write(pier, (token) => saveSession(token, { ...page, role: session.role }));
  };
  const saves = new Coalescer(STANDARD_TIMERS, save);

  const changed = (): void => {
    const { snapshot, view } = session;
    if (!view.confirmed) {
      save();
      current = undefined;
      return;
    }
    // Streaming text alone is not worth a write. It goes into the next one.
    const isNews = snapshot !== current?.snapshot || view.items !== current.view.items;
    current = { snapshot, view };
    if (isNews) saves.throttle(SAVE_EVERY_MS);
  };
  changed();

  const unsubscribe = session.subscribe(changed);
  const stopWatching = onHidden(save);
  return () => {
    save();
    saves.cancel();
    unsubscribe();
    stopWatching();
  };
}

export function forgetSession(pier: Pier, id: string): void {
  write(pier, (token) => eraseSession(token, id));
}

function keepList(pier: Pier): void {
  /** Whether the list has come on this connection. Before that, it may be the kept list. */
  let isCurrent = false;
  const save = (): void => {
    if (!isCurrent) return;
    const server = describe(pier);
    const { session: open = pier.access.session } = route.get();
    write(pier, (token) => saveServer(token, server, open));
  };
  const saves = new Coalescer(STANDARD_TIMERS, save);

  pier.sessions.subscribe(() => {
    isCurrent = pier.status === "live";
    saves.throttle(SAVE_EVERY_MS);
  });
  pier.subscribe(() => {
    save();
    isCurrent = false;
  });
  onHidden(save);
}

function describe(pier: Pier): KeptServer {
  const { access, link, directAccess, heardAt } = pier;
  const list = pier.sessions.view.sessions.slice(0, LIMITS.listSessions);
  return { access, link, directAccess, heardAt, list, clockOffset: pier.now() - Date.now() };
}

function write(pier: Pier, save: (token: string) => Promise<void>): void {
  void tokens.get(pier)?.then(save);
}

/** A phone may discard a hidden tab without another event. Returns a function that stops listening. */
function onHidden(listener: () => void): () => void {
  const listening = new AbortController();
  const { signal } = listening;
  document.addEventListener("visibilitychange", () => document.hidden && listener(), { signal });
  addEventListener("pagehide", listener, { signal });
  return () => listening.abort();
}
