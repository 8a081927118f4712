/** Keeps the records of worktrees in step with the worktrees, across failures and crashes. */

import { mkdir, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { readRecord, recordFile, recordsFolder, type WorktreeRecord } from "../../common/worktree-records.ts";
import type { Store } from "../../store/store.ts";
import { statsOf, writeJson } from "../../workspace/disk.ts";
import { deleteBranch } from "../../workspace/worktrees/git.ts";
import { dropWorktree } from "../../workspace/worktrees/make.ts";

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

/** Cleans up what a crash left half made, and forgets the worktrees that have gone together with their sessions. */
export async function recoverWorktrees(store: Store, dataDir: string): Promise<void> {
  for (const name of await readdir(recordsFolder(dataDir))) {
    const file = join(recordsFolder(dataDir), name);
    const record = name.endsWith(".json") ? readRecord(file) : undefined;
    if (!record) continue;
    if (!record.ready) await finishOrUndo(store, dataDir, record);
    else if (!(await statsOf(record.worktree.path)) && !(await store.read(record.session ?? ""))) await rm(file);
  }
}
