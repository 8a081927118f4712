/** Frees the space of the checkpoints that are no longer wanted. */

import { readdir, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type Checkpoint, gitIn } from "./store.ts";
import { readState } from "./take.ts";

/** Keeps `wanted` and the newest checkpoint, and resolves with the bytes that the store then takes. */
export async function pruneStore(store: string, wanted: Checkpoint[]): Promise<number> {
  const state = await readState(store);
  if (!state?.checkpoint) return 0;
  const kept = [...wanted, state.checkpoint];

  // git keeps what a ref or the index leads to. The refs are written only here, since only pruning needs them.
  const trees = [...new Set(kept.map(({ tree }) => tree))].sort();
  await writeFile(join(store, "packed-refs.new"), trees.map((tree) => `${tree} refs/kept/${tree}\n`).join(""));
  await rename(join(store, "packed-refs.new"), join(store, "packed-refs"));
  const git = gitIn(store, { index: state.index });
  await git.text(["prune", "--expire=now"]);

  const details = new Set(kept.map((checkpoint) => checkpoint.details));
  for (const name of await readdir(join(store, "details"))) {
    if (!details.has(name)) await rm(join(store, "details", name));
  }
  // These are what a crash or a failure has left behind.
  for (const name of await readdir(store)) {
    const leftOver = name === "scratch" || (name.startsWith("index-") && name !== state.index);
    if (leftOver) await rm(join(store, name), { recursive: true, force: true });
  }

  const [, kibibytes = 0] = /^size: (\d+)/m.exec(await git.text(["count-objects", "-v"])) ?? [];
  return Number(kibibytes) * 1024;
}
