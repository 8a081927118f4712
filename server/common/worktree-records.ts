/**
 * A file in the data directory for each worktree that Pier has made. A worktree is outside the workspaces, and pi has no
 * decision on trusting it, so the server and the workers both look here to find the project whose rights it has.
 */

import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { FILES } from "../../local/paths.ts";
import type { Worktree } from "../../protocol/snapshot.ts";

/** What it takes to make a removed worktree again. */
export interface Removal {
  /** Where its branch was. */
  tip: string | null;
  /** Pier deleted the branch, so one that has its name now is somebody else's. */
  branchDeleted?: boolean;
  /** The branch that holds what was not committed. */
  saved: string | null;
  /** The files that others could not read, which git does not record. Paths are in `latin1`. */
  privateFiles: [path: string, mode: number][];
}

export interface WorktreeRecord {
  worktree: Worktree;
  /** The repository's git directory, through which the worktree can be reached if the project's checkout goes. */
  commonDir: string;
  /** The session that it was made for. Absent until that session has been planned. */
  session?: string;
  /** The session has been stored. Until then, the worktree is taken away again after a crash. */
  ready?: boolean;
  /** How the worktree was left, if Pier has removed it. */
  removed?: Removal | undefined;
  /** How many times it has been made again. */
  restorations?: number;
}

export function recordsFolder(dataDir: string): string {
  return join(dataDir, FILES.worktrees, ".records");
}

export function recordFile(dataDir: string, worktree: string): string {
  return join(recordsFolder(dataDir), `${hash("sha256", worktree).slice(0, 32)}.json`);
}

/** The record of the worktree that is, or contains, the real path `path`. */
export function findRecord(dataDir: string, path: string): WorktreeRecord | undefined {
  const parent = dirname(path);
  if (parent === path) return undefined;
  // Every worktree is in a folder whose name ends so. Any other directory costs no look at the disk.
  const record = parent.endsWith(FILES.worktrees) ? readRecord(recordFile(dataDir, path)) : undefined;
  return record ?? findRecord(dataDir, parent);
}

/** For a path in a worktree, the same place in its project. Any other path stands for itself. */
export function projectPathOf(dataDir: string | undefined, path: string): string {
  const worktree = dataDir === undefined ? undefined : findRecord(dataDir, path)?.worktree;
  return worktree ? join(worktree.repository, relative(worktree.path, path)) : path;
}

function readRecord(file: string): WorktreeRecord | undefined {
  try {
    return JSON.parse(readFileSync(file, "utf8")) as WorktreeRecord;
  } catch {
    return undefined;
  }
}
