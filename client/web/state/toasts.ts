/** Passing messages, and the one way in which a refused command is reported. */

import { Signal } from "./signal.ts";

export interface Toast {
  id: number;
  level: "info" | "warning" | "error";
  text: string;
}

const SHOWN = 4;
const LIFETIME_MS = 6000;
const MS_PER_CHARACTER = 40;

export const toasts = new Signal<Toast[]>([]);
let count = 0;

export function toast(text: string, level: Toast["level"] = "info"): void {
  const id = ++count;
  toasts.set([...toasts.get().filter((other) => other.text !== text), { id, level, text }].slice(-SHOWN));
  setTimeout(() => dismissToast(id), LIFETIME_MS + text.length * MS_PER_CHARACTER);
}

export function dismissToast(id: number): void {
  toasts.set(toasts.get().filter((other) => other.id !== id));
}

export function attempt(command: Promise<unknown>): void {
  command.catch((error: unknown) => toast(messageOf(error), "error"));
}

/** The library rejects only with errors whose message is written for people. */
export function messageOf(error: unknown): string {
  return (error as Error).message;
}
