/** Reads a directory of any size without holding the thread. */

import type { Dirent } from "node:fs";
import { opendir, stat } from "node:fs/promises";
import { setImmediate } from "node:timers/promises";
import { PierError } from "../../protocol/errors.ts";

/** A few milliseconds of work for a caller that compares each entry. */
const BATCH_ENTRIES = 2000;
/**
 * Only directories in this range are cached. Smaller ones are cheap to read again, and larger ones take much memory.
 */
const REMEMBERED_ENTRIES = { least: 5000, most: 500_000 };
const REMEMBERED_MS = 30_000;
/** The coarsest resolution of any file system's time stamps. Two changes within this time may get the same stamp. */
const STAMP_STEP_MS = 2000;

const REASONS: Record<string, string> = {
  EACCES: "permission is denied",
  ENOENT: "it does not exist",
  ENOTDIR: "it is not a directory",
};

/** A cache of the last large directory, since completion asks for the same directory at each keystroke. */
let remembered: { version: string; batches: Dirent[][]; expiry: NodeJS.Timeout } | undefined;

/**
 * The entries in batches, in no particular order. Other work gets a turn between batches.
 * @param shownAs What an error calls the directory.
 */
export async function* entriesOf(directory: string, shownAs: string): AsyncGenerator<readonly Dirent[]> {
  const startedAt = Date.now();
  const { dev, ino, ctimeMs, mtimeMs } = await stat(directory).catch(unreadable(shownAs));
  // Adding, removing or renaming an entry changes the directory's time stamps.
  const version = JSON.stringify([directory, dev, ino, ctimeMs, mtimeMs]);
  if (remembered?.version === version) {
    for (const batch of remembered.batches) {
      yield batch;
      await setImmediate();
    }
    return;
  }

  const batches: Dirent[][] = [];
  let count = 0;
  for await (const batch of read(directory, shownAs)) {
    count += batch.length;
    if (count <= REMEMBERED_ENTRIES.most) batches.push(batch);
    yield batch;
  }
  const worthRemembering = count >= REMEMBERED_ENTRIES.least && count <= REMEMBERED_ENTRIES.most;
  if (worthRemembering && startedAt - ctimeMs > STAMP_STEP_MS) remember(version, batches);
}

/** For `catch`: turns an error of the file system into one that names its cause. */
export function unreadable(path: string): (error: unknown) => never {
  return (error) => {
    const { code = "" } = error as NodeJS.ErrnoException;
    throw new PierError("invalid_request", `Cannot read ${JSON.stringify(path)}: ${REASONS[code] ?? code}.`);
  };
}

async function* read(directory: string, shownAs: string): AsyncGenerator<Dirent[]> {
  let batch: Dirent[] = [];
  try {
    // Each refill of the buffer waits for the disk, which is when other work gets its turn.
    for await (const entry of await opendir(directory, { bufferSize: BATCH_ENTRIES })) {
      batch.push(entry);
      if (batch.length < BATCH_ENTRIES) continue;
      yield batch;
      batch = [];
    }
  } catch (error) {
    unreadable(shownAs)(error);
  }
  yield batch;
}

function remember(version: string, batches: Dirent[][]): void {
  clearTimeout(remembered?.expiry);
  const expiry = setTimeout(() => {
    remembered = undefined;
  }, REMEMBERED_MS);
  remembered = { version, batches, expiry: expiry.unref() };
}
