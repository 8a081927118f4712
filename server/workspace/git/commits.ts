/** Questions about a repository's commits. git starts no program and fetches nothing to answer them. */

import { Git } from "./process.ts";

/** Null outside a repository, and before the first commit. */
export async function commitAt(root: string, revision = "HEAD"): Promise<string | null> {
  const command = ["rev-parse", "--verify", "--quiet", "--end-of-options", `${revision}^{commit}`];
  return new Git(root).line(command).catch(() => null);
}

/** @param revisions As `git rev-list` takes them. */
export async function countCommits(root: string, revisions: string[]): Promise<number> {
  return Number(await new Git(root).line(["rev-list", "--count", ...revisions, "--"]));
}

/** The newest commit of the current branch that is no newer than `time`. */
export async function commitBefore(root: string, time: number): Promise<string | null> {
  const command = ["rev-list", "-1", "--first-parent", `--min-age=${Math.floor(time / 1000)}`, "HEAD", "--"];
  return (await new Git(root).line(command).catch(() => "")) || null;
}

export function emptyTree(root: string): Promise<string> {
  return new Git(root).line(["hash-object", "-t", "tree", "--stdin"]);
}

/** Null if HEAD is detached. */
export async function currentBranch(root: string): Promise<string | null> {
  const ref = await new Git(root).line(["symbolic-ref", "--quiet", "HEAD"], { acceptStatus1: true });
  return ref.replace(/^refs\/heads\//, "") || null;
}

export async function isRepository(root: string): Promise<boolean> {
  return (await new Git(root).line(["rev-parse", "--is-inside-work-tree"]).catch(() => "")) === "true";
}
