/** What `git status` says of chosen files, for the commands that go on to change them. */

import { PierError } from "../../../protocol/errors.ts";
import type { Confine } from "../confine.ts";
import { userGit } from "./user.ts";

export interface FileStatus {
  path: string;
  /** git's two letters: the index against the last commit, and the file against the index. "??" is an untracked file. */
  code: string;
}

/** Leaves out the files that are unchanged or ignored. A file that was only taken out of the index is listed twice. */
export async function statusOf(confine: Confine, paths: readonly string[]): Promise<FileStatus[]> {
  const { root } = confine;
  if (paths.length === 0) throw new PierError("invalid_request", "Choose at least one file.");
  const wanted = new Set(paths.map((path) => confine.inside(path)));
  // git names files from the top of the repository.
  const prefix = (await userGit(root, ["rev-parse", "--show-prefix"])).stdout.slice(0, -1);
  const command = ["--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "."];
  const { stdout } = await userGit(root, command);
  return stdout
    .split("\0")
    .map((record) => ({ code: record.slice(0, 2), path: record.slice(3 + prefix.length).replace(/\/$/, "") }))
    .filter(({ code, path }) => code !== "" && wanted.has(path));
}
