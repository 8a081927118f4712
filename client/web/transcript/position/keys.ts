/** Home and End. By itself the browser would go only as far as the rows that are loaded and measured. */

import { type RefObject, useEffect, useState } from "react";
import { attempt } from "../../state/toasts.ts";
import type { Source } from "../source.ts";
import type { Scrolling } from "./scrolling.ts";

/** Elements in which Home and End keep their usual meaning. */
const KEEPS_KEYS = "input, textarea, select";

/** Returns whether pages are being loaded on the way to the start. */
export function useEdgeKeys(
  ref: RefObject<HTMLElement | null>,
  scrolling: Scrolling,
  source: Source,
  toEnd: () => void,
): boolean {
  const [loads, setLoads] = useState(0);
  const toStart = async (): Promise<void> => {
    const inputs = ++scrolling.inputs;
    const wanted = (): boolean => scrolling.inputs === inputs;
    setLoads((count) => count + 1);
    await source.loadToStart(wanted).finally(() => setLoads((count) => count - 1));
    if (wanted()) scrolling.hold(() => 0);
  };

  useEffect(() => {
    const pressed = (event: KeyboardEvent): void => {
      const [box, edge] = [ref.current, edgeOf(event)];
      if (!box || !edge || !isForTranscript(event.target, box)) return;
      event.preventDefault();
      // If a control in a row has the focus, it is about to be unmounted with that row.
      box.focus({ preventScroll: true });
      if (edge === "end") toEnd();
      else attempt(toStart());
    };
    addEventListener("keydown", pressed);
    return () => removeEventListener("keydown", pressed);
  });
  return loads > 0;
}

function edgeOf({ key, metaKey, shiftKey, altKey }: KeyboardEvent): "start" | "end" | undefined {
  if (shiftKey || altKey) return undefined;
  if (key === "Home" || (metaKey && key === "ArrowUp")) return "start";
  return key === "End" || (metaKey && key === "ArrowDown") ? "end" : undefined;
}

function isForTranscript(target: EventTarget | null, box: HTMLElement): boolean {
  if (target === box || target === document.body) return true;
  if (!(target instanceof HTMLElement) || !box.contains(target) || target.matches(KEEPS_KEYS)) return false;
  const scrollsItself = target.matches("pre, p") && target.scrollHeight > target.clientHeight;
  return !scrollsItself;
}
