/**
 * Brings a sandbox's commits into its project, on a branch of their own.
 *
 * git is never run on the sandbox's repository from outside. The sandbox packs its commits, and git checks every object
 * of the pack before the project gets any. No file of the project's checkout changes.
 */

import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import type { Params, Result } from "../../protocol/commands.ts";
import { messageOf, PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { findSession } from "../session/index.ts";
import type { Command } from "../store/receipts.ts";
import { once } from "../workflow/publishing.ts";
import type { Workflow } from "../workflow/workflow.ts";
import { commitAt, countCommits, currentBranch } from "../workspace/git/commits.ts";
import { userGit } from "../workspace/git/user.ts";
import { pushBranch } from "../workspace/review/push.ts";
import { gitAt, lines } from "../workspace/worktrees/git.ts";
import type { Sandboxes } from "./sandboxes.ts";
import type { Supervisor } from "./supervisor.ts";

const NO_COMMITS = "The sandbox has no commits of its own. Commit first.";

export async function takeOut(
  sandboxes: Sandboxes,
  workflow: Workflow,
  params: Params<"takeOut">,
  command: Command,
): Promise<Result<"takeOut">> {
  const { id, cwd, state } = await findSession(workflow.deps.store, params.session);
  const { sandbox } = state;
  if (!sandbox?.clone) {
    throw new PierError("invalid_request", "This session has no sandbox with a clone, and so nothing to take out.");
  }
  const { source } = sandbox;
  const { branch, commit: base } = sandbox.clone;

  const { outcome, output } = await once(workflow, id, "push", command, async () => {
    // If the project is gone, git would look for a repository above it.
    const found = await workflow.deps.directories.resolve(source);
    if (found !== source) throw new PierError("bad_directory", `${source} has moved.`);
    const head = await workflow.operate("lastCommit", { session: id });
    if (head === null || head === base) throw new PierError("invalid_request", NO_COMMITS);
    if (params.expect !== undefined && params.expect !== head) {
      throw new PierError("changed", "The sandbox's commits have changed. Nothing was taken out.");
    }
    const input = await sandboxes.with({ id, cwd, sandbox }, (supervisor) => readPack(supervisor, head, base));
    await addPack(source, input, [head, `^${base}`]);
    await advance(source, branch, head);

    const pushed = params.push ? await push(source, branch) : undefined;
    const pushing = pushed ? `, and pushed that to ${pushed.remote}` : "";
    const deed = `took the commits up to ${head.slice(0, 7)} out to ${branch}${pushing}.`;
    return { outcome: pushed?.pullRequestUrl ?? "", output: pushed?.output ?? "", code: "taken_out", deed };
  });
  return { output, pullRequestUrl: outcome || null };
}

function push(repository: string, branch: string): ReturnType<typeof pushBranch> {
  return pushBranch(repository, undefined, branch).catch((cause: unknown) => {
    const message = `The commits are on the project's branch ${branch}, but it was not pushed.\n${messageOf(cause)}`;
    throw new PierError("git_refused", message, { cause });
  });
}

async function readPack(supervisor: Supervisor, head: string, base: string): Promise<Uint8Array> {
  const bytes = await supervisor.request("pack", { head, base });
  if (bytes > LIMITS.takeOutBytes) {
    throw new PierError(
      "too_large",
      `The commits are larger than ${LIMITS.takeOutBytes / 2 ** 20} MiB, the most that is taken out.`,
    );
  }
  const pack = Buffer.alloc(bytes);
  for (let offset = 0; offset < bytes; ) {
    const chunk = await supervisor.request("readPack", { offset });
    if (chunk.length === 0 || offset + chunk.length > bytes) {
      throw new PierError("changed", "The pack changed as it was read. Try again.");
    }
    pack.set(chunk, offset);
    offset += chunk.length;
  }
  return pack;
}

/** The commits must all be in the pack, or a sandbox could name a private commit of the project, and have it pushed. */
export async function addPack(repository: string, pack: Uint8Array, revisions: string[]): Promise<void> {
  const { stdout } = await userGit(repository, ["index-pack", "--stdin", "--strict"], { input: pack });
  const git = gitAt(repository);
  const index = await git.line(["rev-parse", "--git-path", `objects/pack/pack-${stdout.trim().split("\t")[1]}.idx`]);
  const listed = await git.text(["show-index"], { input: await readFile(resolve(repository, index)) });
  const inPack = new Set(lines(listed).map((line) => line.split(" ")[1]));
  const commits = lines(await git.text(["rev-list", "--end-of-options", ...revisions, "--"]));
  if (commits.length === 0) throw new PierError("invalid_request", NO_COMMITS);
  if (!commits.every((commit) => inPack.has(commit))) {
    throw new PierError("changed", "The sandbox named a commit that it did not send. Nothing was taken out.");
  }
}

/** Never drops a commit from the branch. git itself refuses to move one that a worktree has checked out. */
async function advance(repository: string, branch: string, head: string): Promise<void> {
  const tip = await commitAt(repository, `refs/heads/${branch}`);
  if (tip === head) return;
  if (tip !== null && (await countCommits(repository, [tip, "--not", head])) > 0) {
    const advice = "Rename or delete that branch in the project, and take the commits out again.";
    throw new PierError("git_refused", `The project's branch ${branch} has commits that the sandbox lacks. ${advice}`);
  }
  if ((await currentBranch(repository)) === branch) {
    const advice = "Switch to another branch there, and take the commits out again.";
    throw new PierError("git_refused", `The project has ${branch} checked out. ${advice}`);
  }
  await userGit(repository, ["branch", "--force", "--no-track", "--", branch, `${head}^{commit}`]);
}
