/** Tells the server while somebody is using a session's page, so that they are not also sent a push about it. */

import type { Pier } from "../../index.ts";
import { closeNotifications } from "./push.ts";

const SIGNS_OF_LIFE = ["pointerdown", "pointermove", "keydown", "wheel", "focus"];

/** The server is told this often at most, except that the first sign after the session has changed is always told. */
const REPEAT_MS = 20_000;

export function reportLooking(pier: Pier, session: string): () => void {
  let toldAt = Number.NEGATIVE_INFINITY;
  let signAt = toldAt;
  let state = stateOf(pier, session);
  const tell = (): void => {
    toldAt = performance.now();
    pier.push.looking(session, !document.hidden);
    if (!document.hidden) closeNotifications(session).catch(() => {});
  };
  const noteSign = (): void => {
    signAt = performance.now();
    if (!document.hidden && signAt - toldAt > REPEAT_MS) tell();
  };
  const noteChange = (): void => {
    const before = state;
    state = stateOf(pier, session);
    if (state !== before) toldAt = Number.NEGATIVE_INFINITY;
  };
  // What was said while there was no connection is lost.
  const repeatIfRecent = (): void => {
    if (pier.status === "live" && performance.now() - signAt < REPEAT_MS) tell();
  };

  const listening = new AbortController();
  const options = { signal: listening.signal, passive: true, capture: true };
  for (const sign of SIGNS_OF_LIFE) addEventListener(sign, noteSign, options);
  document.addEventListener("visibilitychange", tell, options);
  const stops = [pier.sessions.subscribe(noteChange), pier.subscribe(noteChange), pier.subscribe(repeatIfRecent)];
  noteSign();
  return () => {
    listening.abort();
    for (const stop of stops) stop();
    pier.push.looking(session, false);
  };
}

/** Changes whenever a push may have become due, and when the connection comes back. */
function stateOf(pier: Pier, id: string): string {
  const { running, waiting, head } = pier.sessions.view.sessions.find((session) => session.id === id) ?? {};
  return JSON.stringify([pier.status, running, waiting, running ? null : head]);
}
