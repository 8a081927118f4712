/** Makes a sandbox's directory: a clone of the project with its uncommitted files, or a copy where there is no git. */

import { randomBytes } from "node:crypto";
import { mkdir, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, join, relative } from "node:path";
import { contains } from "../../local/paths.ts";
import { PierError } from "../../protocol/errors.ts";
import type { Sandbox } from "../../protocol/snapshot.ts";
import type { Directories } from "../common/directories.ts";
import type { GitAuthor } from "../common/owner-limits.ts";
import type { Sandboxed } from "../common/sandbox.ts";
import { copyCheckpoint } from "../workspace/checkpoints/copy.ts";
import { takeCheckpoint } from "../workspace/checkpoints/take.ts";
import { Confine } from "../workspace/confine.ts";
import { commitAt } from "../workspace/git/commits.ts";
import { toText } from "../workspace/git/paths.ts";
import { gitAt } from "../workspace/worktrees/git.ts";
import { chooseBranch, repositoryOf, slugOf } from "../workspace/worktrees/make.ts";
import { agentDirectory } from "./pi-set-up.ts";
import { realPathOf } from "./readable.ts";
import type { Sandboxes } from "./sandboxes.ts";

const COPY_MS = 10 * 60_000;

export interface Made {
  cwd: string;
  sandbox: Sandbox;
  /** The paths that could not be copied. */
  leftOut: string[];
}

export interface Wanted {
  session: string;
  /** A real path in a workspace. */
  directory: string;
  /** Names the branch. */
  label: string;
  /** Default: whoever commits in the project. */
  author: GitAuthor | undefined;
}

export async function makeClone(sandboxes: Sandboxes, directories: Directories, wanted: Wanted): Promise<Made> {
  const { session, directory, label, author } = wanted;
  const home = realPathOf(homedir());
  if (contains(directory, home)) {
    const advice = "Use a project's directory.";
    throw new PierError("bad_directory", `${directory} holds the home folder, which a sandbox must not see. ${advice}`);
  }
  const repository = await repositoryOf(directory).catch(() => undefined);
  // A clone has the whole repository, which may reach beyond the workspace.
  const mayClone = repository !== undefined && directories.allows(repository) && !contains(repository, home);
  const commit = mayClone ? await commitAt(repository) : null;
  const copied = repository && commit ? repository : directory;
  // A worktree may be removed while the sandbox goes on.
  const source = directories.worktreeOf(copied)?.repository ?? copied;

  return inNewFolder(sandboxes, session, source, async (root) => {
    const clone = commit === null ? null : { commit, branch: await newBranch(source, label) };
    if (clone) await cloneInto(root, copied, clone, author);
    const leftOut = await copyFiles(copied, root, sandboxes.settings.dataDir);
    const sandbox = { root, source, clone, allowedDomains: [], refusedHosts: [] };
    return { cwd: join(root, relative(copied, directory)), sandbox, leftOut };
  });
}

/** Copies a clone for a fork. The copy is made in a sandbox, since the clone can change, and gain links, meanwhile. */
export function copyClone(sandboxes: Sandboxes, { id, cwd, sandbox }: Sandboxed, label: string): Promise<Made> {
  return inNewFolder(sandboxes, id, sandbox.source, async (root) => {
    const command = ["cp", "--archive", "--reflink=auto", "--no-target-directory", "--", sandbox.root, root];
    const failure = await sandboxes.runOnce(id, command, { readable: [sandbox.root], writable: [root] }, COPY_MS);
    if (failure !== null) {
      throw new PierError("bad_directory", `The sandbox could not be copied (${failure}). Try again when it is idle.`);
    }
    const clone = sandbox.clone && { ...sandbox.clone, branch: await newBranch(sandbox.source, label) };
    const own = { ...sandbox, root, clone, refusedHosts: [] };
    return { cwd: join(root, relative(sandbox.root, cwd)), sandbox: own, leftOut: [] };
  });
}

async function inNewFolder(
  { folders }: Sandboxes,
  session: string,
  source: string,
  fill: (root: string) => Promise<Made>,
): Promise<Made> {
  const root = join(folders.clonesOf(session), basename(source));
  // An earlier try may have left a part.
  await folders.remove(session);
  try {
    await mkdir(root, { recursive: true, mode: 0o700 });
    return await fill(root);
  } catch (error) {
    await folders.remove(session);
    throw error;
  }
}

/** The branch is made only when commits are taken out, so a random ending keeps two sandboxes apart. */
async function newBranch(repository: string, label: string): Promise<string> {
  const name = await chooseBranch(repository, undefined, slugOf(label) || "sandbox", []);
  return `${name}-${randomBytes(2).toString("hex")}`;
}

/** The clone has the history of one commit. It has no remote, no hooks, and no file in common. */
async function cloneInto(
  root: string,
  repository: string,
  { branch, commit }: NonNullable<Sandbox["clone"]>,
  author: GitAuthor | undefined,
): Promise<void> {
  const git = gitAt(root, { GIT_ALLOW_PROTOCOL: "file", GIT_LFS_SKIP_SMUDGE: "1" });
  const only = ["--no-local", "--single-branch", "--no-tags", "--no-checkout", "--template=", "--origin=origin"];
  await git.text(["clone", "--quiet", ...only, "--", repository, "."]);
  await git.text(["remote", "remove", "origin"]);
  await git.text(["-c", "core.hooksPath=/dev/null", "checkout", "--quiet", "-B", branch, commit]);
  // The sandbox cannot read the user's own configuration, and git commits only for somebody.
  for (const field of ["name", "email"] as const) {
    const key = `user.${field}`;
    const value = author?.[field] ?? (await gitAt(repository).line(["config", "--get", key], { acceptStatus1: true }));
    if (value) await git.text(["config", "--", key, value]);
  }
}

/** Copies what a checkpoint covers, which leaves out ignored files such as `.env`. Resolves with what else is missing. */
async function copyFiles(source: string, root: string, dataDir: string): Promise<string[]> {
  const store = `${root}.staging`;
  try {
    const { checkpoint, omitted } = await takeCheckpoint({
      root: source,
      store,
      dataDir: new Confine(source, dataDir).dataDir,
    });
    const failures = await copyCheckpoint(store, checkpoint, root);
    const piFolder = realPathOf(agentDirectory());
    if (contains(source, piFolder)) await rm(join(root, relative(source, piFolder)), { recursive: true, force: true });
    return [...omitted.map(([path]) => toText(path)), ...failures.map(({ path }) => path)];
  } finally {
    await rm(store, { recursive: true, force: true });
  }
}
