/** Makes a sandbox's directory: a clone of the project with its uncommitted files, or a copy where there is no git. */

import { randomBytes } from "node:crypto";
import { mkdir, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, join, relative } from "node:path";
import { contains } from "../../local/paths.ts";
import { PierError } from "../../protocol/errors.ts";
import type { Sandbox } from "../../protocol/snapshot.ts";
import type { Directories } from "../common/directories.ts";
import { copyCheckpoint } from "../workspace/checkpoints/copy.ts";
import { takeCheckpoint } from "../workspace/checkpoints/take.ts";
import { Confine } from "../workspace/confine.ts";
import { commitAt } from "../workspace/git/commits.ts";
import { toText } from "../workspace/git/paths.ts";
import { gitAt } from "../workspace/worktrees/git.ts";
import { chooseBranch, repositoryOf, slugOf } from "../workspace/worktrees/make.ts";
import { agentDirectory } from "./pi-set-up.ts";
import type { Sandboxes } from "./sandboxes.ts";

export interface Made {
  cwd: string;
  sandbox: Sandbox;
  /** The paths that could not be copied. */
  leftOut: string[];
}

/**
 * @param directory A real path in a workspace.
 * @param label Names the branch.
 */
export async function makeClone(
  sandboxes: Sandboxes,
  directories: Directories,
  directory: string,
  label: string,
): Promise<Made> {
  if (contains(directory, homedir())) {
    throw new PierError(
      "bad_directory",
      `${directory} holds the home folder, which a sandbox must not see. Use a project's directory.`,
    );
  }
  const repository = await repositoryOf(directory).catch(() => undefined);
  // A clone has the whole repository, which may reach beyond the workspace.
  const mayClone = repository !== undefined && directories.allows(repository) && !contains(repository, homedir());
  const commit = mayClone ? await commitAt(repository) : null;
  const source = repository && commit ? repository : directory;

  const id = randomBytes(6).toString("hex");
  const root = join(sandboxes.clones, id, basename(source));
  try {
    await mkdir(root, { recursive: true, mode: 0o700 });
    const clone =
      commit === null
        ? null
        : {
            commit,
            branch: `${await chooseBranch(source, undefined, slugOf(label) || "sandbox", [])}-${id.slice(0, 4)}`,
          };
    if (clone) await cloneInto(root, source, clone);
    const leftOut = await copyFiles(source, root, sandboxes.settings.dataDir);
    const sandbox = { root, source, clone, allowedDomains: [], refusedHosts: [] };
    return { cwd: join(root, relative(source, directory)), sandbox, leftOut };
  } catch (error) {
    await dropClone(root);
    throw error;
  }
}

/** Only for a clone in which no sandbox has run. */
export function dropClone(root: string): Promise<void> {
  return rm(dirname(root), { recursive: true, force: true });
}

/** The clone has the history of one commit. It has no other branch, no remote, no hooks, and no file in common. */
async function cloneInto(
  root: string,
  repository: string,
  { branch, commit }: NonNullable<Sandbox["clone"]>,
): Promise<void> {
  const git = gitAt(root, { GIT_ALLOW_PROTOCOL: "file", GIT_LFS_SKIP_SMUDGE: "1" });
  const only = ["--no-local", "--single-branch", "--no-tags", "--no-checkout", "--template=", "--origin=origin"];
  await git.text(["clone", "--quiet", ...only, "--", repository, "."]);
  await git.text(["remote", "remove", "origin"]);
  await git.text(["-c", "core.hooksPath=/dev/null", "checkout", "--quiet", "-B", branch, commit]);
  // The sandbox cannot read the user's own configuration, and git commits only for somebody.
  for (const key of ["user.name", "user.email"]) {
    const value = await gitAt(repository).line(["config", "--get", key], { acceptStatus1: true });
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
    const piFolder = agentDirectory();
    if (contains(source, piFolder)) await rm(join(root, relative(source, piFolder)), { recursive: true, force: true });
    return [...omitted.map(([path]) => toText(path)), ...failures.map(({ path }) => path)];
  } finally {
    await rm(store, { recursive: true, force: true });
  }
}
