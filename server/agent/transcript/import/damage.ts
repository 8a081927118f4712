/** Collects what is wrong with a session file. A fault refuses the file or, during a repair, becomes a warning. */

import { PierError } from "../../../../protocol/errors.ts";

/** A file can be damaged on every line, and the warnings must fit in a frame and on a screen. */
const MAX_WARNINGS = 50;

export class Damage {
  private readonly first: string[] = [];
  private count = 0;

  constructor(readonly repairing: boolean) {}

  get warnings(): string[] {
    const more = this.count - this.first.length;
    return more > 0 ? [...this.first, `and ${more} more warnings`] : this.first;
  }

  warn(warning: string): void {
    if (++this.count <= MAX_WARNINGS) this.first.push(warning);
  }

  /** Throws unless the file is being repaired, in which case the caller goes on to apply the remedy. */
  found(line: number, fault: string, remedy: string): void {
    if (!this.repairing) throw repairableLine(line, fault);
    this.warn(`line ${line} ${fault}; ${remedy}`);
  }
}

/** The error for a fault that a repair cannot fix. */
export function badLine(line: number, fault: string): PierError {
  return new PierError("bad_file", `line ${line} ${fault}. Nothing was imported.`);
}

export function repairableLine(line: number, fault: string): PierError {
  const { code, message } = badLine(line, fault);
  return new PierError(code, `${message} To save every record that can be read, use pier import --repair.`);
}
