/** The current branch and its remote. */

import type { Params } from "../../../protocol/commands.ts";
import { PierError } from "../../../protocol/errors.ts";
import type { BranchStatus } from "../../../protocol/workspace/review.ts";
import { commitAt, countCommits, currentBranch, isRepository } from "../git/commits.ts";
import { Git } from "../git/process.ts";
import { userGit } from "../git/user.ts";
import { pullRequestUrl, pullRequestUrlIn } from "./forges.ts";

const NO_BRANCH: BranchStatus = {
  repository: true,
  branch: null,
  remote: null,
  published: false,
  ahead: 0,
  pullRequestUrl: null,
};

export interface Pushed {
  branch: string;
  remote: string;
  output: string;
  pullRequestUrl: string | null;
}

/**
 * It only reads, and runs nothing that the repository names.
 * @param named Default: the current branch.
 */
export async function branchStatus(root: string, named?: string): Promise<BranchStatus> {
  const branch = named ?? (await currentBranch(root).catch(() => null));
  if (branch === null) return { ...NO_BRANCH, repository: await isRepository(root) };
  const remote = await remoteFor(root, branch);
  const head = await commitAt(root, `refs/heads/${branch}`);
  if (head === null) return { ...NO_BRANCH, branch, remote };
  if (remote === null) return { ...NO_BRANCH, branch, head };

  const published = (await commitAt(root, `refs/remotes/${remote}/${branch}`)) !== null;
  const onRemote = published ? `refs/remotes/${remote}/${branch}` : `--remotes=${remote}`;
  const ahead = await countCommits(root, [head, "--not", onRemote]);
  const url = await new Git(root).line(["remote", "get-url", "--", remote]);
  return { repository: true, branch, head, remote, published, ahead, pullRequestUrl: pullRequestUrl(url, branch) };
}

/**
 * Pushes a branch, by default the current one, to the branch of the same name, and never by force. A branch that was made from `main`
 * may follow `main`, so its upstream is not where it is meant to go.
 */
export async function pushBranch(root: string, expected?: Params<"push">["expect"], named?: string): Promise<Pushed> {
  const { branch, head, remote, pullRequestUrl: known } = await branchStatus(root, named);
  if (expected && (expected.branch !== branch || expected.head !== head || expected.remote !== remote)) {
    throw new PierError("changed", "The branch, its commits or its remote have changed. Nothing was pushed.");
  }
  if (branch === null) throw new PierError("invalid_request", "There is no branch to push. Switch to one first.");
  if (remote === null) {
    const advice = "Add one named origin, or set remote.pushDefault.";
    throw new PierError("invalid_request", `The repository has no remote to push to. ${advice}`);
  }
  const follow = (await setting(root, `branch.${branch}.merge`)) === "" ? ["--set-upstream"] : [];
  const { output } = await userGit(root, [
    "push",
    ...follow,
    "--",
    remote,
    `refs/heads/${branch}:refs/heads/${branch}`,
  ]);
  return { branch, remote, output, pullRequestUrl: pullRequestUrlIn(output) ?? known };
}

/** In the order in which git chooses. */
async function remoteFor(root: string, branch: string): Promise<string | null> {
  const remotes = (await new Git(root).line(["remote"])).split("\n").filter(Boolean);
  const keys = [`branch.${branch}.pushRemote`, "remote.pushDefault", `branch.${branch}.remote`];
  const named = [...(await Promise.all(keys.map((key) => setting(root, key)))), "origin"];
  return named.find((name) => remotes.includes(name)) ?? (remotes.length === 1 ? (remotes[0] ?? null) : null);
}

function setting(root: string, key: string): Promise<string> {
  return new Git(root).line(["config", "--get", key], { acceptStatus1: true });
}
