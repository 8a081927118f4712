/** Removes a worktree, after saving its uncommitted files as a commit on a branch of their own, and brings one back. */

import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Worktree } from "../../../protocol/snapshot.ts";
import { Confine } from "../confine.ts";
import { inBatches, statsOf } from "../disk.ts";
import { commitAt, countCommits, currentBranch } from "../git/commits.ts";
import { BYTES, nulSeparated, toText } from "../git/paths.ts";
import { gitFailed } from "../git/process.ts";
import { copyKeepingTime, Repository } from "../git/repository.ts";
import { changes } from "../review/changes.ts";
import { branchesIn, clashes, deleteBranch, firstFree, gitAt, ownFiltersAt } from "./git.ts";
import { addWorktree, dropWorktree } from "./make.ts";

const SUBMODULE_MODE = "160000";

/** The commit is Pier's doing, and must not fail for want of the user's identity. */
const IDENTITY = ["-c", "user.name=Pier", "-c", "user.email=pier@localhost"];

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
  if (!opened) return { exists: true, uncommitted: [], unmerged, unsaved: ["./"] };
  const unsaved = await listUnsaved(opened).finally(() => opened.close());
  const changed = (await changes(confine)).files.map((file) => file.path);
  const lost = new Set(unsaved);
  return { exists: true, uncommitted: changed.filter((name) => !lost.has(name)), unmerged, unsaved };
}

/** Resolves with the branch that now holds what only the worktree held, or with null if it held nothing. */
export async function saveWorktree(worktree: Worktree, { exists, unsaved }: Inspection): Promise<string | null> {
  const { repository, path, branch } = worktree;
  if (!exists || unsaved.includes("./")) return null;
  const head = await commitAt(path);
  const { staged, working } = await writeTrees(path, unsaved);
  const git = gitAt(path);
  const committed = head && (await git.line(["rev-parse", `${head}^{tree}`]));

  let tip = head;
  const commit = (tree: string, message: string): Promise<string> =>
    git.line([...IDENTITY, "commit-tree", "--no-gpg-sign", ...(tip ? ["-p", tip] : []), "-m", message, tree]);
  if (staged && staged !== committed && staged !== working) tip = await commit(staged, `Staged changes on ${branch}`);
  if (working !== committed || tip !== head) tip = await commit(working, `Uncommitted changes on ${branch}`);
  // Commits that were made on a detached HEAD have no branch to keep them.
  if (tip === null || (tip === head && (await countCommits(path, [tip, "--not", "--branches"])) === 0)) return null;

  const existing = await branchesIn(repository);
  const name = firstFree(`${branch}-saved`, (candidate) => clashes(candidate, existing) !== undefined);
  await git.text(["branch", "--no-track", "--", name, tip]);
  return name;
}

/** The branch goes too, unless it has commits that are not merged. */
export async function removeWorktree(worktree: Worktree): Promise<void> {
  const { repository, branch } = worktree;
  await dropWorktree(worktree);
  const tip = await commitAt(repository, `refs/heads/${branch}`);
  if (tip === null || (await countUnmerged(worktree, [tip])) > 0) return;
  // A branch that is checked out elsewhere stays.
  await deleteBranch(repository, branch, tip).catch(() => {});
}

/**
 * @param tip Where the branch was, in case it has been deleted.
 * @param saved The branch that `saveWorktree` made. Its files come back as uncommitted changes.
 */
export async function remakeWorktree(worktree: Worktree, tip: string | null, saved: string | null): Promise<string[]> {
  const { repository, path, branch, commit } = worktree;
  if ((await currentBranch(repository)) === branch) {
    throw gitFailed(`${branch} is checked out in ${repository}. Switch to another branch there first`);
  }
  // git may still have a record of a worktree that was removed by hand.
  await dropWorktree(worktree);
  const now = await commitAt(repository, `refs/heads/${branch}`);
  const remarks = await addWorktree(worktree, now ? undefined : (tip ?? commit));
  if (saved === null || !(await commitAt(path, `refs/heads/${saved}`))) return remarks;
  // On a branch that has moved on, the saved files would take back the newer commits' changes.
  if (now && now !== tip) return [...remarks, `The branch has moved, so what was uncommitted is only on ${saved}.`];
  const { variables } = await ownFiltersAt(path);
  await gitAt(path, variables).text(["restore", `--source=refs/heads/${saved}`, "--worktree", "--", "."]);
  return [...remarks, `What was uncommitted is back, so the branch ${saved} can be deleted.`];
}

async function countUnmerged({ repository, branch, base, commit }: Worktree, tips: (string | null)[]): Promise<number> {
  const elsewhere = (await currentBranch(repository).catch(() => branch)) === branch ? [base] : [base, "HEAD"];
  const merged = await Promise.all([commit, ...elsewhere].map((name) => commitAt(repository, name)));
  const own = tips.filter((tip) => tip !== null);
  return own.length === 0 ? 0 : countCommits(repository, [...own, "--not", ...merged.filter((id) => id !== null)]);
}

/** Ignored files, repositories inside the worktree, and new files that are too large to put in the user's history. */
async function listUnsaved({ git, confine: { root } }: Repository): Promise<string[]> {
  const others = ["ls-files", "-z", "--others", "--exclude-standard"];
  const ignored = await git.list([...others, "--ignored", "--directory", "--no-empty-directory"]);
  const untracked = await git.list(others);
  const sizes = await inBatches(untracked, async (name) => (await statsOf(join(root, name)))?.size ?? 0);
  const unfit = untracked.filter((name, at) => name.endsWith("/") || (sizes[at] ?? 0) > LIMITS.checkpointFileBytes);

  const submodules: string[] = [];
  for (const entry of await git.list(["ls-files", "-z", "--stage"])) {
    const name = entry.slice(entry.indexOf("\t") + 1);
    if (entry.startsWith(SUBMODULE_MODE) && (await statsOf(join(root, name, ".git")))) submodules.push(`${name}/`);
  }
  return [...submodules, ...unfit, ...ignored];
}

/** Works on a copy of the index, so that a failure leaves the worktree as it was. `staged` is absent in a conflict. */
async function writeTrees(path: string, unsaved: string[]): Promise<{ staged: string | undefined; working: string }> {
  const folder = await mkdtemp(join(resolve(tmpdir()), "pier-index-"));
  try {
    const index = join(folder, "index");
    await copyKeepingTime(resolve(path, await gitAt(path).line(["rev-parse", "--git-path", "index"])), index);
    const git = gitAt(path, { ...(await ownFiltersAt(path)).variables, GIT_INDEX_FILE: index });
    const staged = await git.line(["write-tree"]).catch(() => undefined);

    const lost = new Set(unsaved);
    const changed = await git.list(["diff-files", "-z", "--name-only", "--ignore-submodules"], BYTES);
    const added = await git.list(["ls-files", "-z", "--others", "--exclude-standard"], BYTES);
    const input = nulSeparated([...changed, ...added.filter((name) => !lost.has(toText(name)))]);
    await git.text(["-c", "core.safecrlf=false", "update-index", "--add", "--remove", "--replace", "-z", "--stdin"], {
      input,
    });
    return { staged, working: await git.line(["write-tree"]) };
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
