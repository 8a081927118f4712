/** Puts chosen files back as the last commit has them. The caller saves them first. */

import { chmod, rm } from "node:fs/promises";
import { devNull } from "node:os";
import { join } from "node:path";
import { PierError } from "../../../protocol/errors.ts";
import type { Confine } from "../confine.ts";
import { mapPaced, statsOf } from "../disk.ts";
import { commitAt, emptyTree } from "../git/commits.ts";
import { parentsOf } from "../git/paths.ts";
import { type FileStatus, statusOf } from "../git/status.ts";
import { userGit, withPaths } from "../git/user.ts";

/** Finds those of `paths` that have changed. Refuses any whose discarding would destroy something else. */
export async function planDiscard(confine: Confine, paths: readonly string[]): Promise<FileStatus[]> {
  const { chosen: files } = await statusOf(confine, paths);
  await mapPaced(files, async ({ path }) => {
    if ((await statsOf(join(confine.root, path)))?.isDirectory()) throw inTheWay(path, "it is a directory now");
    for (const parent of parentsOf(path)) {
      const stats = await statsOf(join(confine.root, parent));
      if (stats && !stats.isDirectory()) throw inTheWay(path, `${parent} is not a directory now`);
    }
  });
  return files;
}

/** Whether the index holds a version that is neither the last commit's nor the file's, and that only git has. */
export function hasStagedVersion({ code }: FileStatus): boolean {
  return /^[MAT][MTD]$/.test(code);
}

export async function discardFiles(root: string, files: FileStatus[]): Promise<void> {
  const before = await mapPaced(files, ({ path }) => statsOf(join(root, path)));
  const tracked = new Set(files.filter(({ code }) => code !== "??").map(({ path }) => path));
  // git goes first, so that nothing has changed if it refuses.
  if (tracked.size > 0) {
    const source = (await commitAt(root)) ?? (await emptyTree(root));
    const { args, input } = withPaths([...tracked]);
    const restore = ["restore", `--source=${source}`, "--staged", "--worktree", ...args];
    await userGit(root, ["-c", `core.hooksPath=${devNull}`, ...restore], { input });
  }
  for (const { path } of files) {
    if (!tracked.has(path)) await rm(join(root, path), { force: true });
  }

  // git has made each file anew, with the usual permissions, which may be wider than the file's were.
  for (const [index, { path }] of files.entries()) {
    const [old, now] = [before[index], await statsOf(join(root, path))];
    if (!old?.isFile() || !now?.isFile()) continue;
    const readersExecute = (old.mode & 0o444) >> 2;
    await chmod(join(root, path), now.mode & ((old.mode & 0o666) | readersExecute));
  }
}

function inTheWay(path: string, why: string): PierError {
  return new PierError("invalid_request", `Cannot discard ${path}, since ${why}. Move or remove that first.`);
}
