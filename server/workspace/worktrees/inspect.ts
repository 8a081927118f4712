/** Finds out what removing a worktree would cost. It only reads, and runs nothing that the repository names. */

import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Worktree } from "../../../protocol/snapshot.ts";
import { Confine } from "../confine.ts";
import { forEachPaced, mapPaced, statsOf } from "../disk.ts";
import { commitAt, countCommits, currentBranch } from "../git/commits.ts";
import { parentsOf } from "../git/paths.ts";
import { Repository } from "../git/repository.ts";
import { changes } from "../review/changes.ts";

const SUBMODULE_MODE = "160000";
/** Copied files are settings, which are small. */
const COMPARED_BYTES = 2 ** 20;

/** In `unsaved`, this stands for the whole worktree. */
export const EVERYTHING = "./";

export interface Inspection {
  exists: boolean;
  uncommitted: string[];
  unmerged: number;
  /** What a commit cannot hold. A directory's name ends in a slash. */
  unsaved: string[];
}

export async function inspectWorktree(worktree: Worktree): Promise<Inspection> {
  const { repository, path, branch } = worktree;
  const tips = [await commitAt(repository, `refs/heads/${branch}`), await commitAt(path)];
  const unmerged = await countUnmerged(worktree, tips);
  if (!(await statsOf(path))) return { exists: false, uncommitted: [], unmerged, unsaved: [] };

  const confine = new Confine(path, undefined);
  const opened = (await statsOf(join(path, ".git"))) && (await Repository.open(confine).catch(() => undefined));
  // Without its repository, git can save nothing.
  if (!opened) return { exists: true, uncommitted: [], unmerged, unsaved: [EVERYTHING] };
  const unsaved = await listUnsaved(opened, repository).finally(() => opened.close());
  const changed = (await changes(confine)).files.map((file) => file.path);
  const lost = new Set(unsaved);
  return { exists: true, uncommitted: changed.filter((name) => !lost.has(name)), unmerged, unsaved };
}

/** Counts the commits that are neither in the base nor in what the project has checked out. */
export async function countUnmerged(worktree: Worktree, tips: (string | null)[]): Promise<number> {
  const { repository, branch, base, commit } = worktree;
  const elsewhere = (await currentBranch(repository).catch(() => branch)) === branch ? [base] : [base, "HEAD"];
  const merged = await Promise.all([commit, ...elsewhere].map((name) => commitAt(repository, name)));
  const own = tips.filter((tip) => tip !== null);
  return own.length === 0 ? 0 : countCommits(repository, [...own, "--not", ...merged.filter((id) => id !== null)]);
}

/** Ignored files, repositories inside the worktree, and new files that are too large to put in the user's history. */
async function listUnsaved(opened: Repository, project: string): Promise<string[]> {
  const { git, confine } = opened;
  const others = ["ls-files", "-z", "--others", "--exclude-standard"];
  const ignored = await git.list([...others, "--ignored", "--directory", "--no-empty-directory"]);
  const untracked = await git.list(others);
  const isUnfit = async (name: string): Promise<boolean> =>
    name.endsWith("/") || ((await statsOf(join(confine.root, name)))?.size ?? 0) > LIMITS.checkpointFileBytes;
  return [
    ...(await hiddenByTrackedPaths(opened)),
    ...(await keeping(untracked, isUnfit)),
    ...(await keeping(ignored, async (name) => !(await isCopy(join(confine.root, name), join(project, name))))),
  ];
}

/** git lists nothing that is in a submodule's folder, nor a repository that was made in a folder that it tracks. */
async function hiddenByTrackedPaths({ git, confine: { root } }: Repository): Promise<string[]> {
  const submodules: string[] = [];
  const folders = new Set<string>();
  await forEachPaced(await git.list(["ls-files", "-z", "--stage"]), (entry) => {
    const name = entry.slice(entry.indexOf("\t") + 1);
    if (entry.startsWith(SUBMODULE_MODE)) submodules.push(`${name}/`);
    for (const parent of parentsOf(name)) folders.add(`${parent}/.git/`);
  });
  const isFilled = async (name: string): Promise<boolean> =>
    (await readdir(join(root, name)).catch(() => [])).length > 0;
  return keeping([...submodules, ...folders], isFilled);
}

/** A file such as `.env`, which was copied in and is still the same, is not lost with the worktree. */
async function isCopy(file: string, original: string): Promise<boolean> {
  const both = await Promise.all([statsOf(file), statsOf(original)]);
  if (!both.every((stats) => stats?.isFile() && stats.size <= COMPARED_BYTES)) return false;
  return Promise.all([readFile(file), readFile(original)]).then(
    ([one, other]) => one.equals(other),
    () => false,
  );
}

async function keeping(names: string[], test: (name: string) => Promise<boolean>): Promise<string[]> {
  const passed = await mapPaced(names, test);
  return names.filter((_, index) => passed[index]);
}
