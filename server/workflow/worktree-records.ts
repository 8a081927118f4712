/** Keeps the records of worktrees in step with the worktrees, across failures and crashes. */

import { mkdir, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { recordFile, recordsFolder, type WorktreeRecord } from "../common/worktree-records.ts";
import type { Store } from "../store/store.ts";
import { mapPaced, readJson, statsOf, writeJson } from "../workspace/disk.ts";
import { deleteBranch } from "../workspace/worktrees/git.ts";
import { dropWorktree } from "../workspace/worktrees/make.ts";

/** A record outlasts its session by this long, since a fork that shared the worktree may want it restored. */
const KEPT_MS = 365 * 24 * 60 * 60_000;

export async function saveRecord(dataDir: string, record: WorktreeRecord): Promise<void> {
  await mkdir(recordsFolder(dataDir), { recursive: true, mode: 0o700 });
  await writeJson(recordFile(dataDir, record.worktree.path), record);
}

/**
 * Ends the making of a worktree. If its session was stored, the worktree is ready. Otherwise nobody has worked in it,
 * and it is taken away with its branch.
 */
export async function finishOrUndo(store: Store, dataDir: string, record: WorktreeRecord): Promise<void> {
  const { worktree, session } = record;
  if (session !== undefined && (await store.read(session))) return saveRecord(dataDir, { ...record, ready: true });
  await dropWorktree(worktree);
  // The repository itself may have gone.
  await deleteBranch(worktree.repository, worktree.branch, worktree.commit).catch(() => {});
  await rm(recordFile(dataDir, worktree.path), { force: true });
}

/** Cleans up what a crash left half made, and forgets the worktrees that went long ago together with their sessions. */
export async function recoverWorktrees(store: Store, dataDir: string): Promise<void> {
  for (const record of await allRecords(dataDir)) {
    if (!record.ready) {
      await finishOrUndo(store, dataDir, record);
      continue;
    }
    const file = recordFile(dataDir, record.worktree.path);
    const old = Date.now() - ((await statsOf(file))?.mtimeMs ?? 0) > KEPT_MS;
    if (old && !(await statsOf(record.worktree.path)) && !(await store.read(record.session ?? ""))) await rm(file);
  }
}

export async function allRecords(dataDir: string): Promise<WorktreeRecord[]> {
  const folder = recordsFolder(dataDir);
  const names = (await readdir(folder).catch(() => [])).filter((name) => name.endsWith(".json"));
  const records = await mapPaced(names, (name) => readJson<WorktreeRecord>(join(folder, name)));
  return records.filter((record) => record !== undefined);
}
