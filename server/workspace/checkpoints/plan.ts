/** Compares what a restore wants with what is on the disk. Planning saves every file that the restore would replace. */

import { readdir } from "node:fs/promises";
import { mapPaced } from "../disk.ts";
import { onDisk, parentsOf, toText } from "../git/paths.ts";
import { Examiner } from "./examine.ts";
import { forEachFile, isWider, LINK_MODE, modesIn, type Reversal, type Version } from "./spans.ts";
import { type Checkpoint, detailsOf, PARTIAL_FILE, type Place } from "./store.ts";
import { takeCheckpoint } from "./take.ts";

export interface PlannedFile extends Reversal {
  /** What `Plan.saved` holds at this path. */
  current: Version;
  /** Something is at this path that could not be saved, such as a large file. */
  unsaved: boolean;
  /** Restoring would destroy something that the plan does not cover, so the path is left alone. */
  blocked: boolean;
}

export interface Plan {
  /** The directory as it is now. */
  saved: Checkpoint;
  /** Only the paths that differ from their targets. */
  files: PlannedFile[];
}

/** @param keep The paths to leave alone, as text. */
export async function planRestore(place: Place, reversals: Reversal[], keep: readonly string[] = []): Promise<Plan> {
  const kept = new Set(keep);
  const wanted = kept.size === 0 ? reversals : reversals.filter(({ path }) => !kept.has(toText(path)));
  const paths = new Set(wanted.map(({ path }) => path));
  const { checkpoint: saved } = await takeCheckpoint(place, { include: [...paths] });
  const versions = new Map<string, string>();
  await forEachFile(place.store, saved, (path, version) => {
    if (paths.has(path)) versions.set(path, version);
  });

  const examiner = new Examiner(place.root);
  const all = await mapPaced(wanted, async (reversal) => {
    const current = versions.get(reversal.path) ?? null;
    const stats = current === null ? await examiner.statsOf(reversal.path) : undefined;
    return { ...reversal, current, unsaved: stats !== undefined && !stats.isDirectory(), blocked: false };
  });
  const modeOf = modesIn(await detailsOf(place.store, saved));
  const isTooOpen = ({ path, current, mode }: PlannedFile): boolean =>
    current !== null && !current.startsWith(LINK_MODE) && isWider(modeOf(path, current), mode);
  const files = all.filter((file) => file.unsaved || file.current !== file.target || isTooOpen(file));

  const deleted = new Set(files.filter(({ target }) => target === null).map(({ path }) => path));
  await mapPaced(files, async (file) => {
    if (file.target !== null) file.blocked = await isBlocked(place.root, examiner, file.path, deleted);
  });
  return { saved, files };
}

/** Whether somebody has changed the file since the spans did, or between two of them. */
export function hasChangedSince({ current, expected, changedBetween, unsaved }: PlannedFile): boolean {
  return changedBetween || unsaved || current !== expected;
}

/** Whether a file stands where the path needs a directory, or a directory where it needs a file. */
async function isBlocked(root: string, examiner: Examiner, path: string, deleted: Set<string>): Promise<boolean> {
  for (const parent of parentsOf(path)) {
    const stats = await examiner.parent(parent);
    if (!stats?.isDirectory()) return stats !== undefined && !deleted.has(parent);
  }
  const stats = await examiner.statsOf(path);
  return stats?.isDirectory() === true && !(await willBeEmpty(root, path, deleted));
}

async function willBeEmpty(root: string, directory: string, deleted: Set<string>): Promise<boolean> {
  const options = { withFileTypes: true, encoding: "latin1" } as const;
  const entries = await readdir(onDisk(root, directory), options).catch(() => undefined);
  for (const entry of entries ?? []) {
    const path = `${directory}/${entry.name}`;
    const goes = entry.isDirectory() ? await willBeEmpty(root, path, deleted) : deleted.has(path);
    if (!goes && entry.name !== PARTIAL_FILE) return false;
  }
  return entries !== undefined;
}
