/** Small operations on files that several parts of this folder need. */

import { lstat, type PathLike, type Stats } from "node:fs";
import { readFile, rename, writeFile } from "node:fs/promises";
import { nextTurn } from "../common/clock.ts";

/** Enough to keep the file system busy, and few enough to leave libuv's threads to other work in between. */
const BATCH = 256;

/** Undefined if the path cannot be examined. The callback form is used because it is twice as fast as the promise. */
export function statsOf(path: PathLike): Promise<Stats | undefined> {
  return new Promise((resolve) => lstat(path, (_error, stats) => resolve(stats)));
}

export async function mapPaced<Item, Value>(
  items: readonly Item[],
  action: (item: Item) => Promise<Value>,
): Promise<Value[]> {
  const values: Value[] = [];
  for (let start = 0; start < items.length; start += BATCH) {
    values.push(...(await Promise.all(items.slice(start, start + BATCH).map(action))));
    // An action that finds its answer in memory would otherwise never let other work run.
    if (items.length > BATCH) await nextTurn();
  }
  return values;
}

/** A loop over many files that lets other work run now and then. */
export async function forEachPaced<Item>(items: Iterable<Item>, action: (item: Item) => void): Promise<void> {
  let count = 0;
  for (const item of items) {
    action(item);
    if (++count % (8 * BATCH) === 0) await nextTurn();
  }
}

/** Reads a file that `writeJson` wrote. Undefined if there is none. */
export async function readJson<Value>(file: string): Promise<Value | undefined> {
  try {
    return JSON.parse(await readFile(file, "utf8")) as Value;
  } catch (error) {
    // A loss of power can leave the file empty.
    if (error instanceof SyntaxError || (error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw error;
  }
}

/** After a crash, the file has its old content or its new content. Calls for one file must not overlap. */
export async function writeJson(file: string, value: unknown): Promise<void> {
  await writeFile(`${file}.new`, JSON.stringify(value), { mode: 0o600 });
  await rename(`${file}.new`, file);
}
