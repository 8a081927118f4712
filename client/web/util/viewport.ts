/** The size of the screen, and the kind of pointer. */

import { useSyncExternalStore } from "react";

const NARROW = matchMedia("(max-width: 860px)");

/** A touch keyboard has no Shift+Enter, so there Enter makes a new line. */
export const TOUCH = matchMedia("(pointer: coarse)");

export function useNarrow(): boolean {
  return useSyncExternalStore(onResize, () => NARROW.matches);
}

/** Safari draws its keyboard over the page instead of making the page shorter. */
export function fitToKeyboard(): void {
  visualViewport?.addEventListener("resize", () => {
    if (visualViewport?.scale !== 1) return;
    document.documentElement.style.setProperty("--app-height", `${visualViewport.height}px`);
    scrollTo(0, 0);
  });
}

function onResize(listener: () => void): () => void {
  NARROW.addEventListener("change", listener);
  return () => NARROW.removeEventListener("change", listener);
}
