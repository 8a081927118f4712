/** Reports the events after which a browser may have lost or regained its network. Does nothing in Node. */

import type { Unsubscribe } from "../emitter.ts";

/** `visibilitychange` is fired at the document, and bubbles to the window. */
const EVENTS = ["online", "offline", "pageshow", "visibilitychange"];

export function onWake(listener: () => void): Unsubscribe {
  if (typeof addEventListener !== "function") return () => {};
  const woke = (event: Event): void => {
    // `pageshow` also ends a page's first load, where it would replace a socket that is still connecting.
    if ("persisted" in event && !event.persisted) return;
    if (event.type !== "visibilitychange" || document.visibilityState === "visible") listener();
  };
  for (const name of EVENTS) addEventListener(name, woke);
  return () => {
    for (const name of EVENTS) removeEventListener(name, woke);
  };
}
