/** Terminal output. Text from users and models must not be able to control the terminal. */

import { stripVTControlCharacters } from "node:util";

/** These can show a command in another order than the one in which it runs. */
const REORDERING = /[\u202a-\u202e\u2066-\u2069]/g;

/** Removes escape sequences and control characters, apart from tabs and line feeds. */
export function inert(text: string): string {
  return stripVTControlCharacters(text)
    .replace(/[^\P{Cc}\t\n]/gu, "")
    .replace(REORDERING, "");
}

export function oneLine(text: string): string {
  return inert(text).replace(/\s+/g, " ").trim();
}

export function warn(message: string): void {
  process.stderr.write(`pier: ${oneLine(message)}\n`);
}

/** Uses the Swedish locale for its format, 2026-01-31 14:05, which sorts well and is unambiguous. */
export function localTime(time: number): string {
  return new Date(time).toLocaleString("sv-SE", { dateStyle: "short", timeStyle: "short" });
}

const BAR_WIDTH = 30;

/** Drawn on stderr, and only on a terminal. */
export class ProgressBar {
  constructor(private readonly total: number) {}

  /** Shows the bar while `step` runs, and wipes it afterwards, so that other output has the line to itself. */
  async during<Value>(done: number, step: () => Promise<Value>): Promise<Value> {
    if (!process.stderr.isTTY) return step();
    const filled = "█".repeat(Math.floor((BAR_WIDTH * done) / this.total));
    process.stderr.write(`${filled.padEnd(BAR_WIDTH, "░")} ${done}/${this.total}`);
    try {
      return await step();
    } finally {
      process.stderr.cursorTo(0);
      process.stderr.clearLine(0);
    }
  }
}
