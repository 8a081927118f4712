/** Removes a worktree, after saving its uncommitted files as a commit on a branch of their own, and brings one back. */

import { chmod, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { PierError } from "../../../protocol/errors.ts";
import type { Worktree } from "../../../protocol/snapshot.ts";
import type { Removal } from "../../common/worktree-records.ts";
import { mapPaced, statsOf } from "../disk.ts";
import { commitAt, countCommits, currentBranch } from "../git/commits.ts";
import { BYTES, nulSeparated, onDisk, parentsOf, toText } from "../git/paths.ts";
import type { Git } from "../git/process.ts";
import { copyKeepingTime } from "../git/repository.ts";
import { branchesIn, clashes, deleteBranch, firstFree, forbiddenFilters, gitAt } from "./git.ts";
import { countUnmerged, EVERYTHING, type Inspection } from "./inspect.ts";
import { addWorktree, dropWorktree } from "./make.ts";

/** The commit is Pier's doing, and must not fail for want of the user's identity. */
const IDENTITY = ["-c", "user.name=Pier", "-c", "user.email=pier@localhost"];

const OTHERS_READ = 0o044;

/** Saves what only the worktree holds, and changes nothing in it. */
export async function saveWorktree(
  worktree: Worktree,
  { exists, unsaved }: Inspection,
  trusted: boolean,
): Promise<Removal> {
  const { repository, path, branch } = worktree;
  const tip = await commitAt(repository, `refs/heads/${branch}`);
  if (!exists || unsaved.includes(EVERYTHING)) return { tip, saved: null, privateFiles: [] };
  return { tip, saved: await saveOnBranch(worktree, unsaved, trusted), privateFiles: await listPrivate(path) };
}

/** The branch goes too, unless it has commits that are not merged. Resolves with whether the branch has gone. */
export async function removeWorktree(worktree: Worktree): Promise<boolean> {
  const { repository, branch } = worktree;
  await dropWorktree(worktree);
  const tip = await commitAt(repository, `refs/heads/${branch}`);
  if (tip === null) return true;
  if ((await countUnmerged(worktree, [tip])) > 0) return false;
  // A branch that is checked out elsewhere stays.
  return deleteBranch(repository, branch, tip).then(
    () => true,
    () => false,
  );
}

/**
 * The saved files come back as uncommitted changes. Resolves with what the person should know.
 * @param removal Absent if the worktree was removed by hand.
 */
export async function remakeWorktree(
  worktree: Worktree,
  removal: Removal | undefined,
  trusted: boolean,
): Promise<string[]> {
  const { repository, path, branch, commit } = worktree;
  const { tip = null, saved = null, branchDeleted = false, privateFiles = [] } = removal ?? {};
  const now = await commitAt(repository, `refs/heads/${branch}`);
  if (now && branchDeleted) throw inTheWay(`Another branch has been named ${branch} since. Rename that one first.`);
  if ((await currentBranch(repository)) === branch)
    throw inTheWay(`${branch} is checked out in ${repository}. Leave it first.`);

  // git may still have a record of a worktree that was removed by hand.
  await dropWorktree(worktree);
  const remarks = await addWorktree(worktree, now ? undefined : (tip ?? commit), trusted);
  if (saved !== null && now && now !== tip) {
    // The saved files would take back the newer commits' changes.
    remarks.push(`The branch has moved, so what was uncommitted is only on ${saved}.`);
  } else if (saved !== null && (await commitAt(path, `refs/heads/${saved}`))) {
    const { variables } = await forbiddenFilters(path, trusted);
    await gitAt(path, variables).text(["restore", `--source=refs/heads/${saved}`, "--worktree", "--", "."]);
    remarks.push(`What was uncommitted is back, so the branch ${saved} can be deleted.`);
  }
  await mapPaced(privateFiles, async ([name, mode]) => {
    const stats = await statsOf(onDisk(path, name));
    if (stats && !stats.isSymbolicLink()) await chmod(onDisk(path, name), stats.mode & (mode | 0o700));
  });
  return remarks;
}

async function saveOnBranch(worktree: Worktree, unsaved: string[], trusted: boolean): Promise<string | null> {
  const { repository, path, branch } = worktree;
  const head = await commitAt(path);
  const { staged, working } = await writeTrees(path, unsaved, trusted);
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

/** Works on a copy of the index, so that a failure leaves the worktree as it was. `staged` is absent in a conflict. */
async function writeTrees(
  path: string,
  unsaved: string[],
  trusted: boolean,
): Promise<{ staged?: string | undefined; working: string }> {
  const folder = await mkdtemp(join(resolve(tmpdir()), "pier-index-"));
  try {
    const index = join(folder, "index");
    await copyKeepingTime(resolve(path, await gitAt(path).line(["rev-parse", "--git-path", "index"])), index);
    const git = gitAt(path, { ...(await forbiddenFilters(path, trusted)).variables, GIT_INDEX_FILE: index });
    const staged = await git.line(["write-tree"]).catch(() => undefined);

    await stopOverlooking(git, path);
    const lost = new Set(unsaved);
    const changed = await git.list(["diff-files", "-z", "--name-only", "--ignore-submodules"], BYTES);
    const added = await git.list(["ls-files", "-z", "--others", "--exclude-standard"], BYTES);
    const input = nulSeparated([...changed, ...added.filter((name) => !lost.has(toText(name)))]);
    const update = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
    await git.text(["-c", "core.safecrlf=false", ...update], { input });
    return { staged, working: await git.line(["write-tree"]) };
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** People tell git to overlook a file in which they keep local edits. One that is absent is outside a sparse checkout. */
async function stopOverlooking(git: Git, root: string): Promise<void> {
  const tagged = await git.list(["ls-files", "-z", "-v"], BYTES);
  const overlooked = tagged.filter((entry) => /^[a-zS] /.test(entry)).map((entry) => entry.slice(2));
  const stats = await mapPaced(overlooked, (name) => statsOf(onDisk(root, name)));
  const input = nulSeparated(overlooked.filter((_, index) => stats[index]));
  if (input.length === 0) return;
  for (const flag of ["--no-assume-unchanged", "--no-skip-worktree"]) {
    await git.text(["update-index", flag, "-z", "--stdin"], { input });
  }
}

/** The files and folders that fewer people can read than the worktree itself. */
async function listPrivate(root: string): Promise<Removal["privateFiles"]> {
  const usual = ((await statsOf(root))?.mode ?? 0) & OTHERS_READ;
  const files = await gitAt(root).list(["ls-files", "-z", "--cached", "--others", "--exclude-standard"], BYTES);
  const names = [...new Set(files.flatMap(parentsOf)), ...files];
  const modes = await mapPaced(names, async (name) => (await statsOf(onDisk(root, name)))?.mode ?? usual);
  const all = names.map((name, index): [string, number] => [name, (modes[index] ?? usual) & 0o777]);
  return all.filter(([, mode]) => (mode & usual) !== usual);
}

function inTheWay(why: string): PierError {
  return new PierError("busy", `The worktree cannot be restored. ${why}`);
}
