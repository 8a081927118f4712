/** Commits chosen files as the user, with the user's hooks. */

import { PierError } from "../../../protocol/errors.ts";
import type { Confine } from "../confine.ts";
import { statusOf } from "../git/status.ts";
import { userGit, withPaths } from "../git/user.ts";

export interface Committed {
  commit: string;
  files: number;
  output: string;
}

/** Commits the files as they are in the working tree. Whatever else is staged stays staged, and out of the commit. */
export async function commitFiles(confine: Confine, paths: string[], message: string): Promise<Committed> {
  const { root } = confine;
  if (message.trim() === "") throw new PierError("invalid_request", "Write a message for the commit.");
  if (message.includes("\0")) throw new PierError("invalid_request", "A commit's message cannot hold a NUL character.");
  const files = await statusOf(confine, paths);
  if (files.length === 0) throw new PierError("invalid_request", "None of those files differs from the last commit.");

  // git commits only the paths that its index knows of.
  const untracked = files.filter(({ code }) => code === "??").map(({ path }) => path);
  const additions = withPaths(untracked);
  if (untracked.length > 0) await userGit(root, ["add", "--intent-to-add", ...additions.args], additions);

  const chosen = new Set(files.map(({ path }) => path));
  const { args, input } = withPaths([...chosen]);
  const command = ["commit", "--only", `--message=${message.replaceAll("\r\n", "\n")}`, ...args];
  const { output } = await userGit(root, command, { input }).catch(async (refusal: unknown) => {
    const names = Buffer.from(untracked.map((path) => `${path}\0`).join(""));
    // If this fails too, the files stay marked for adding, and git's first refusal is still the one to show.
    await userGit(root, ["update-index", "--force-remove", "-z", "--stdin"], { input: names }).catch(() => {});
    throw refusal;
  });
  const { stdout: commit } = await userGit(root, ["rev-parse", "HEAD"]);
  return { commit: commit.trim(), files: chosen.size, output };
}
