/** The log of a server in the background. It is the process's stdout and stderr, so it also records a crash of Node. */

import { chmodSync, closeSync, copyFileSync, mkdirSync, openSync, readFileSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { inert } from "../../client/cli/terminal.ts";
import { FILES } from "../../local/paths.ts";
import { messageOf } from "../../protocol/errors.ts";

const LARGEST_BYTES = 5 * 1024 * 1024;
const LAST_LINES = 10;
/** How the command starts a warning or an error, as opposed to the server's JSON lines. */
const MESSAGE_PREFIX = "pier: ";
const WARNING_PREFIX = "warning: ";

export class LogFile {
  readonly path: string;
  /** Where the lines of the latest start begin. */
  private start = 0;

  constructor(private readonly dataDir: string) {
    this.path = join(dataDir, FILES.log);
  }

  /** Makes the file if need be. From now on, the methods that read it leave out what it already holds. */
  prepare(): void {
    try {
      mkdirSync(this.dataDir, { recursive: true, mode: 0o700 });
      closeSync(openSync(this.path, "a", 0o600));
    } catch (error) {
      const advice = "Make it a writable directory, or choose another --data-dir.";
      throw new Error(`Cannot use the data directory ${this.dataDir} (${messageOf(error)}). ${advice}`);
    }
    this.maintain();
    this.start = statSync(this.path).size;
  }

  /**
   * Keeps the file private, and moves its lines to a second file once it is large. The file is copied and emptied
   * rather than renamed, because a process cannot reopen its own stderr.
   */
  maintain(): void {
    try {
      const { mode, size } = statSync(this.path);
      if (mode & 0o077) chmodSync(this.path, 0o600);
      if (size < LARGEST_BYTES) return;
      try {
        copyFileSync(this.path, `${this.path}.1`);
      } finally {
        // If the copy failed for lack of space, emptying the file is all the more needed.
        truncateSync(this.path);
      }
    } catch {
      // The file was removed, or the disk is full. Neither is a reason to stop the server.
    }
  }

  /** Leaves out errors, which for a server that did start are those of another that tried at the same time. */
  warnings(): string[] {
    return this.messages().filter((message) => message.startsWith(WARNING_PREFIX));
  }

  lastLines(): string[] {
    return this.lines().slice(-LAST_LINES);
  }

  /** Why the server ended before it was ready: in its own words, or else in Node's. */
  reason(): string | undefined {
    const own = this.messages().findLast((message) => !message.startsWith(WARNING_PREFIX));
    return own ?? this.lines().find((line) => /error/i.test(line));
  }

  private messages(): string[] {
    const messages = this.lines().filter((line) => line.startsWith(MESSAGE_PREFIX));
    return [...new Set(messages)].map((line) => line.slice(MESSAGE_PREFIX.length));
  }

  private lines(): string[] {
    try {
      const bytes = readFileSync(this.path);
      const wasEmptied = bytes.length < this.start;
      const text = bytes.subarray(wasEmptied ? 0 : this.start).toString();
      return inert(text).split("\n").filter(Boolean);
    } catch {
      return [];
    }
  }
}
