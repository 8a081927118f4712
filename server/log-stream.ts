/** Where the log goes: stderr, which may be closed, on a full disk, or a pipe that nobody reads. */

import { Console } from "node:console";

/** Node keeps in memory whatever a pipe has not accepted. Beyond this many bytes, log lines are dropped. */
const BACKLOG_BYTES = 1024 * 1024;

export function logStream(): { write(line: string): void } {
  // Unlike the stream itself, a Console ignores a write that fails.
  const output = new Console(process.stderr);
  return {
    write(line) {
      if (process.stderr.writableLength < BACKLOG_BYTES) output.log(line.trimEnd());
    },
  };
}
