/** Counts the lines of untracked files. Counting them with git would take one process for each file. */

import { constants } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import type { ChangedFile } from "../../../protocol/finding.ts";
import type { Confine } from "../confine.ts";

/** Clients ask for the list again after each step of a run, so these limits bound how much one answer reads. */
const MOST_FILES = 200;
const MOST_BYTES = { each: 2 ** 20, together: 8 * 2 ** 20 };

/** Like git, Pier counts a file as binary if it has a NUL within this many bytes of its start. */
const BINARY_PROBE_BYTES = 8000;
const NEWLINE = 10;

/** Fills in `added` and `removed`, for plain text files within the bounds. */
export async function countUntrackedLines(confine: Confine, files: ChangedFile[]): Promise<void> {
  let bytesLeft = MOST_BYTES.together;
  for (const file of files.filter(({ status }) => status === "untracked").slice(0, MOST_FILES)) {
    // A file that has gone or cannot be read is still listed.
    const data = await readPlainFile(confine, file.path, Math.min(bytesLeft, MOST_BYTES.each)).catch(() => undefined);
    if (!data) continue;
    bytesLeft -= data.length;
    if (data.subarray(0, BINARY_PROBE_BYTES).includes(0)) continue;
    file.added = countLines(data);
    file.removed = 0;
  }
}

async function readPlainFile(confine: Confine, path: string, limit: number): Promise<Buffer | undefined> {
  const real = await confine.follow(path);
  // Skip symbolic links, since the lines of a link's target were not added.
  if (real !== join(confine.root, path)) return undefined;
  // Opening a pipe would otherwise wait for a writer.
  const handle = await open(real, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    const stats = await handle.stat();
    if (!stats.isFile() || stats.size > limit) return undefined;
    const { buffer, bytesRead } = await handle.read(Buffer.alloc(stats.size), 0, stats.size, 0);
    return buffer.subarray(0, bytesRead);
  } finally {
    await handle.close();
  }
}

function countLines(data: Buffer): number {
  let lines = data.length > 0 && data.at(-1) !== NEWLINE ? 1 : 0;
  for (let index = 0; index < data.length; index++) {
    if (data[index] === NEWLINE) lines++;
  }
  return lines;
}
