/** Makes a branch and a worktree for it. */

import { mkdir, rm } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import type { Result } from "../../../protocol/commands.ts";
import { messageOf, PierError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Worktree } from "../../../protocol/snapshot.ts";
import { statsOf } from "../disk.ts";
import { commitAt, currentBranch } from "../git/commits.ts";
import { branchesIn, clashes, firstFree, forbiddenFilters, gitAt, lines } from "./git.ts";

const SLUG_LENGTH = 40;

/** The top of the checkout that holds `directory`. Throws unless a worktree can be made of it. */
export async function repositoryOf(directory: string): Promise<string> {
  const top = await gitAt(directory)
    .line(["rev-parse", "--show-toplevel"])
    .catch((error: unknown) => {
      if (!messageOf(error).includes("not a git repository")) throw error;
      throw refusal(`${directory} is not in a git repository, so it cannot have a worktree.`);
    });
  if ((await commitAt(top)) === null && (await branchesIn(top)).length === 0) {
    throw refusal("The repository has no commits yet. Make a first commit, and then it can have a worktree.");
  }
  return top;
}

/** The git directory that all of a repository's checkouts share. */
export async function commonDirOf(checkout: string): Promise<string> {
  return resolve(checkout, await gitAt(checkout).line(["rev-parse", "--git-common-dir"]));
}

export async function listBranches(directory: string): Promise<Result<"branches">> {
  try {
    const repository = await repositoryOf(directory);
    const options = ["--format=%(refname:lstrip=2)", "--sort=-committerdate", `--count=${LIMITS.branches}`];
    const listing = await gitAt(repository).text(["for-each-ref", ...options, "refs/heads", "refs/remotes"]);
    const branches = lines(listing).filter((name) => !name.endsWith("/HEAD"));
    return { problem: null, current: await currentBranch(repository), branches };
  } catch (error) {
    return { problem: messageOf(error), current: null, branches: [] };
  }
}

/** @param name Default: whatever `directory` has checked out. */
export async function resolveBase(directory: string, name?: string): Promise<Pick<Worktree, "base" | "commit">> {
  const commit = await commitAt(directory, name?.trim());
  if (commit === null) {
    throw refusal(name ? `There is no branch, tag or commit named ${name}.` : "The current branch has no commits yet.");
  }
  return { base: name?.trim() ?? (await currentBranch(directory)) ?? commit.slice(0, 7), commit };
}

/**
 * Checks a name that a person chose, or makes a free one from `label`.
 * @param reserved Names not to make, although no branch has them now.
 */
export async function chooseBranch(
  repository: string,
  chosen: string | undefined,
  label: string,
  reserved: string[],
): Promise<string> {
  const existing = await branchesIn(repository);
  if (chosen === undefined) {
    const prefix = existing.some((name) => name.toLowerCase() === "pier") ? "pier-" : "pier/";
    const name = prefix + (slugOf(label) || "task");
    return firstFree(name, (candidate) => reserved.includes(candidate) || clashes(candidate, existing) !== undefined);
  }

  const name = chosen.trim();
  const check = ["check-ref-format", "--normalize", `refs/heads/${name}`];
  const normalized = name.includes("\0") ? "" : await gitAt(repository).line(check, { acceptStatus1: true });
  if (normalized !== `refs/heads/${name}` || /^(-|HEAD$|@$)/.test(name)) {
    throw refusal(`git does not allow ${JSON.stringify(name)} as a branch's name. Use letters, digits, "-" and "/".`);
  }
  const rival = clashes(name, existing);
  if (rival) throw refusal(`There is already a branch named ${rival}. Choose another name, or give it as the base.`);
  return name;
}

/** A few words as a part of a name, for a branch or a folder. */
export function slugOf(text: string): string {
  const words = text.toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
  let slug = [...(words[0] ?? "")].slice(0, SLUG_LENGTH).join("");
  for (const word of words.slice(1)) {
    if (slug.length + word.length >= SLUG_LENGTH) break;
    slug += `-${word}`;
  }
  return slug;
}

/**
 * Resolves with what the person should know about the checkout.
 * @param start Where to make the branch. If absent, the branch exists.
 */
export async function addWorktree(
  { repository, path, branch }: Worktree,
  start: string | undefined,
  trusted: boolean,
): Promise<string[]> {
  await mkdir(dirname(path), { recursive: true });
  const target = start === undefined ? [path, branch] : ["--no-track", "-b", branch, path, start];
  await gitAt(repository).text(["worktree", "add", "--no-checkout", ...target]);
  // The configuration can differ by branch, so the filters are looked up only now.
  const filters = await forbiddenFilters(path, trusted);
  await gitAt(path, filters.variables).text(["reset", "--hard", "--quiet", "--no-recurse-submodules"]);

  const remarks: string[] = [];
  if (filters.names.length > 0) {
    const skipped = `The project is not trusted, so its own filters (${filters.names.join(", ")}) did not run.`;
    remarks.push(`${skipped} To run them: \`git read-tree --empty && git reset --hard\`, before any work is done.`);
  }
  if (await statsOf(join(path, ".gitmodules"))) {
    remarks.push("Its submodules are empty until `git submodule update --init` is run there.");
  }
  return remarks;
}

/** Deletes the directory, whatever it holds, and git's record of it. Either may be missing or half made. */
export async function dropWorktree({ repository, path }: Worktree): Promise<void> {
  await rm(path, { recursive: true, force: true, maxRetries: 5 });
  // `worktree prune` would also forget the user's other worktrees that are out of reach just now.
  await gitAt(repository)
    .text(["worktree", "remove", "--force", "--force", path])
    .catch(() => {});
}

function refusal(message: string): PierError {
  return new PierError("invalid_request", message);
}
