/** Commits chosen files as the user, with the user's hooks. */

import { join } from "node:path";
import { PierError } from "../../../protocol/errors.ts";
import type { Confine } from "../confine.ts";
import { mapPaced, statsOf } from "../disk.ts";
import { commitAt } from "../git/commits.ts";
import { type FileStatus, type Status, statusOf } from "../git/status.ts";
import { type Printed, userGit, withPaths } from "../git/user.ts";

/** While one of these exists, git commits the whole index or nothing. */
const UNFINISHED = ["MERGE_HEAD", "CHERRY_PICK_HEAD"];

export interface Committed {
  commit: string;
  files: number;
  output: string;
}

/** Commits the files as `changes` shows them. Whatever else is staged stays staged, and out of the commit. */
export async function commitFiles(confine: Confine, paths: string[], typed: string): Promise<Committed> {
  const { root } = confine;
  const message = typed.replaceAll("\r\n", "\n");
  if (message.trim() === "") throw refusal("Write a message for the commit.");
  if (message.includes("\0")) throw refusal("A commit's message cannot hold a NUL character.");
  const status = await statusOf(confine, paths);
  const files = new Set(status.chosen.map(({ path }) => path)).size;
  if (files === 0) return { commit: await madeAlready(root, message), files: paths.length, output: "" };

  // For a file that is only to leave git, such as a secret, `--only` would commit what is in the working tree.
  const leaving = await stagedDeletionsOnDisk(root, status.chosen);
  const unfinished = (await Promise.all(UNFINISHED.map((name) => commitAt(root, name)))).some(Boolean);
  const { output } = await (unfinished || leaving.size > 0
    ? commitIndex(root, status, leaving, message)
    : commitOnly(root, status.chosen, message));
  return { commit: (await commitAt(root)) ?? "", files, output };
}

async function commitOnly(root: string, files: FileStatus[], message: string): Promise<Printed> {
  // git commits only the paths that its index knows of.
  const untracked = files.filter(({ code }) => code === "??").map(({ path }) => path);
  const additions = withPaths(untracked);
  if (untracked.length > 0) await userGit(root, ["add", "--intent-to-add", ...additions.args], additions);

  const { args, input } = withPaths(files.map(({ path }) => path));
  return userGit(root, ["commit", "--only", `--message=${message}`, ...args], { input }).catch(
    async (error: unknown) => {
      const names = Buffer.from(untracked.map((path) => `${path}\0`).join(""));
      // If this fails too, the files stay marked for adding, and git's first refusal is still the one to show.
      await userGit(root, ["update-index", "--force-remove", "-z", "--stdin"], { input: names }).catch(() => {});
      throw error;
    },
  );
}

async function commitIndex(root: string, status: Status, leaving: Set<string>, message: string): Promise<Printed> {
  if (status.othersStaged) {
    const cause = leaving.size > 0 ? `To take ${[...leaving][0]} out of git` : "To conclude a merge or a cherry-pick";
    throw refusal(`${cause}, git has to commit all that is staged. Choose those files too, or use a terminal.`);
  }
  const unstaged = status.chosen.filter(({ path, code }) => code[1] !== " " && !leaving.has(path));
  const { args, input } = withPaths(unstaged.map(({ path }) => path));
  if (unstaged.length > 0) await userGit(root, ["add", "--all", ...args], { input });
  return userGit(root, ["commit", `--message=${message}`]);
}

async function stagedDeletionsOnDisk(root: string, files: FileStatus[]): Promise<Set<string>> {
  const deleted = files.filter(({ code }) => code === "D ").map(({ path }) => path);
  const stats = await mapPaced(deleted, (path) => statsOf(join(root, path)));
  return new Set(deleted.filter((_, index) => stats[index] && !stats[index].isDirectory()));
}

/** git outlives a server that stops during a hook. The command is then sent again, and finds its commit made. */
async function madeAlready(root: string, message: string): Promise<string> {
  const last = await userGit(root, ["log", "-1", "--no-show-signature", "--format=%H%n%B"]).catch(() => undefined);
  const [id = "", subject] = last?.stdout.split("\n") ?? [];
  if (subject === message.trim().split("\n")[0]?.trim()) return id;
  throw refusal("None of those files differs from the last commit.");
}

function refusal(message: string): PierError {
  return new PierError("invalid_request", message);
}
