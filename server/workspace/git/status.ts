/** What `git status` says of chosen files, for the commands that go on to change them. */

import { PierError } from "../../../protocol/errors.ts";
import type { Confine } from "../confine.ts";
import { forEachPaced } from "../disk.ts";
import { userGit } from "./user.ts";

export interface FileStatus {
  path: string;
  /** git's two letters: the index against the last commit, and the file against the index. "??" is an untracked file. */
  code: string;
}

export interface Status {
  /** Without those that are unchanged or ignored. A file that was only taken out of the index is listed twice. */
  chosen: FileStatus[];
  /** Whether anything else in the repository is staged. */
  othersStaged: boolean;
}

export async function statusOf(confine: Confine, paths: readonly string[]): Promise<Status> {
  const { root } = confine;
  if (paths.length === 0) throw new PierError("invalid_request", "Choose at least one file.");
  const unnameable = paths.find((path) => path.includes("\ufffd"));
  if (unnameable)
    throw new PierError("invalid_request", `The name ${unnameable} is not UTF-8. Use git in a terminal for it.`);

  // git names files from the top of the repository.
  const prefix = (await userGit(root, ["rev-parse", "--show-prefix"])).stdout.slice(0, -1);
  const wanted = new Set(paths.map((path) => prefix + confine.inside(path)));
  const command = ["--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"];
  const status: Status = { chosen: [], othersStaged: false };
  await forEachPaced((await userGit(root, command)).stdout.split("\0"), (record) => {
    const [code, path] = [record.slice(0, 2), record.slice(3).replace(/\/$/, "")];
    if (wanted.has(path)) status.chosen.push({ code, path: path.slice(prefix.length) });
    else status.othersStaged ||= /^[^ ?]/.test(code);
  });
  return status;
}
