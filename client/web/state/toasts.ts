/** Toasts. Every refused command is reported through `attempt`. */

import { PierError } from "../../index.ts";
import { Signal } from "../util/signal.ts";

export interface Toast {
  id: number;
  level: "info" | "warning" | "error";
  text: string;
  /** An action that the toast offers as a button. */
  offer?: { label: string; take(): void } | undefined;
}

const SHOWN = 4;
const LIFETIME_MS = 6000;
const OFFER_LIFETIME_MS = 30_000;
const MS_PER_CHARACTER = 40;

export const toasts = new Signal<Toast[]>([]);
let count = 0;

export function toast(text: string, level: Toast["level"] = "info", offer?: Toast["offer"]): void {
  const id = ++count;
  toasts.set([...toasts.get().filter((other) => other.text !== text), { id, level, text, offer }].slice(-SHOWN));
  setTimeout(() => dismissToast(id), (offer ? OFFER_LIFETIME_MS : LIFETIME_MS) + text.length * MS_PER_CHARACTER);
}

export function dismissToast(id: number): void {
  toasts.set(toasts.get().filter((other) => other.id !== id));
}

export function attempt(command: Promise<unknown>): void {
  command.catch((error: unknown) => isWithdrawal(error) || toast(messageOf(error), "error"));
}

/** Whether the person withdrew the command themselves, in which case no error is shown. */
export function isWithdrawal(error: unknown): boolean {
  return error instanceof PierError && error.code === "withdrawn";
}

/** The library rejects only with errors whose message is written for people. */
export function messageOf(error: unknown): string {
  return (error as Error).message;
}
