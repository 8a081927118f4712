/** Makes another directory's files equal to a checkpoint. */

import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { planRestore } from "./plan.ts";
import { type Failure, restoreFiles } from "./restore.ts";
import { reversalsOf } from "./spans.ts";
import { type Checkpoint, detailsOf, saveDetails } from "./store.ts";
import { takeCheckpoint } from "./take.ts";

/** `root` must hold nothing of value: what this replaces there is not saved. */
export async function copyCheckpoint(source: string, checkpoint: Checkpoint, root: string): Promise<Failure[]> {
  // A store for the moment, which borrows the source's objects, and so stores only what differs.
  const place = { root, store: join(source, "scratch"), dataDir: undefined };
  await rm(place.store, { recursive: true, force: true });
  try {
    await mkdir(join(place.store, "objects/info"), { recursive: true });
    await writeFile(join(place.store, "objects/info/alternates"), "../../objects\n");
    const { checkpoint: now } = await takeCheckpoint(place);
    await saveDetails(place.store, await detailsOf(source, checkpoint));
    const plan = await planRestore(place, await reversalsOf(place.store, [{ before: checkpoint, after: now }]));
    const free = plan.files.filter(({ blocked }) => !blocked);
    return await restoreFiles(place, free);
  } finally {
    await rm(place.store, { recursive: true, force: true });
  }
}
