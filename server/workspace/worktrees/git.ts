/**
 * The git with which worktrees are made and removed. It changes the real repository, but it runs no hook and fetches
 * nothing, since the project may not be trusted. The repository's own filters run only if it is.
 */

import { readSafeConfig } from "../git/config.ts";
import { toText } from "../git/paths.ts";
import { Git } from "../git/process.ts";

/** A large repository takes a while to check out. */
const TIMEOUT_MS = 10 * 60_000;

export function gitAt(directory: string, variables: Record<string, string> = {}): Git {
  return new Git(directory, variables, TIMEOUT_MS);
}

/** The names of the filters that must not run, and variables that switch them off. */
export async function forbiddenFilters(
  worktree: string,
  trusted: boolean,
): Promise<{ names: string[]; variables: Record<string, string> }> {
  const names = trusted ? [] : [...(await readSafeConfig(new Git(worktree))).ownFilters].map(toText);
  // Unlike `-c`, these variables can set a key that holds "=".
  const variables: Record<string, string> = {};
  let count = Number(process.env.GIT_CONFIG_COUNT ?? 0);
  for (const name of names) {
    for (const [key, value] of Object.entries({ clean: "", smudge: "", process: "", required: "false" })) {
      variables[`GIT_CONFIG_KEY_${count}`] = `filter.${name}.${key}`;
      variables[`GIT_CONFIG_VALUE_${count}`] = value;
      variables.GIT_CONFIG_COUNT = String(++count);
    }
  }
  return { names, variables };
}

export async function branchesIn(repository: string): Promise<string[]> {
  return lines(await gitAt(repository).text(["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"]));
}

/** git keeps branches as files, so "a" and "a/b" cannot both exist, and on some file systems case does not count. */
export function clashes(name: string, existing: string[]): string | undefined {
  const wanted = `${name.toLowerCase()}/`;
  return existing.find((other) => {
    const taken = `${other.toLowerCase()}/`;
    return taken.startsWith(wanted) || wanted.startsWith(taken);
  });
}

/** `name`, or else the first of "name-2", "name-3" and so on that is free. */
export function firstFree(name: string, isTaken: (candidate: string) => boolean): string {
  let candidate = name;
  for (let number = 2; isTaken(candidate); number++) candidate = `${name}-${number}`;
  return candidate;
}

/** Deletes a branch only if it is still at `commit`. */
export async function deleteBranch(repository: string, branch: string, commit: string): Promise<void> {
  const git = gitAt(repository);
  const at = await git.line(["for-each-ref", "--format=%(objectname)", `refs/heads/${branch}`]);
  // git refuses if the branch is checked out anywhere.
  if (at === commit) await git.text(["branch", "--delete", "--force", "--", branch]);
}

export function lines(text: string): string[] {
  return text.split("\n").filter(Boolean);
}
