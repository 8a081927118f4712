/** The one modal dialog that can be open. */

import type { ReactNode } from "react";
import { Signal } from "../util/signal.ts";

export const overlay = new Signal<ReactNode>(null);

export function openOverlay(dialog: ReactNode): void {
  overlay.set(dialog);
}

export function closeOverlay(): void {
  overlay.set(null);
}
