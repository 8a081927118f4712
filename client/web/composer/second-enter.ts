/**
 * Enter on a button often moves the focus to the prompt box. A second press of Enter must not send a half-written
 * prompt.
 */

import { DOUBLE_CLICK_MS } from "../ui/ClickShield.tsx";
import { PROMPT_BOX_ID } from "./prompt-box.ts";

let pressedElsewhereAt: number | undefined;

/** Call this as the page starts, since the first press of Enter may come before the prompt box exists. */
export function watchEnter(): void {
  const note = ({ key, target, timeStamp }: KeyboardEvent): void => {
    if (key === "Enter" && (target as Element).id !== PROMPT_BOX_ID) pressedElsewhereAt = timeStamp;
  };
  const forget = (): void => {
    pressedElsewhereAt = undefined;
  };
  addEventListener("keydown", note, { capture: true });
  addEventListener("input", forget, { capture: true });
}

export function isSecondEnter({ repeat, timeStamp }: Pick<KeyboardEvent, "repeat" | "timeStamp">): boolean {
  return repeat || (pressedElsewhereAt !== undefined && timeStamp - pressedElsewhereAt < DOUBLE_CLICK_MS);
}
