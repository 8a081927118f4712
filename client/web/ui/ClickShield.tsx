/**
 * Absorbs the second click of a double click.
 *
 * The first click often changes what is under the pointer: Send becomes Stop, the next row moves up, a dialog opens. So
 * for a moment after a click, that spot is covered. A click anywhere else works at once.
 */

import type { JSX } from "react";
import { Signal, useSignal } from "../util/signal.ts";

/** The longest gap that systems count as a double click by default. */
export const DOUBLE_CLICK_MS = 500;

/** Toggles are not covered, since a second click on a toggle only undoes the first. */
const TOGGLES = "[aria-expanded], [aria-pressed]";

const covered = new Signal<{ left: number; top: number } | undefined>(undefined);
let timer: number | undefined;

export function watchClicks(): void {
  addEventListener("click", cover, { capture: true });
  // The shield is outside every scrolling box and would block the wheel, so the wheel removes it.
  addEventListener("wheel", uncover, { passive: true });
}

/** Each modal dialog draws its own shield, since nothing outside a modal dialog can be above it. */
export function ClickShield(): JSX.Element | null {
  const place = useSignal(covered);
  if (!place) return null;
  // biome-ignore lint/a11y/noStaticElementInteractions: the handler only keeps the focus where it is.
  return <div className="click-shield" style={place} onMouseDown={(event) => event.preventDefault()} />;
}

function cover({ target, detail, clientX, clientY }: MouseEvent): void {
  const control = (target as Element).closest("button, a");
  const byKeyboard = detail === 0;
  if (!control || byKeyboard || control.matches(TOGGLES)) return;
  covered.set({ left: clientX, top: clientY });
  clearTimeout(timer);
  timer = setTimeout(uncover, DOUBLE_CLICK_MS);
}

function uncover(): void {
  if (covered.get()) covered.set(undefined);
}
