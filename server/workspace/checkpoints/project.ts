/** Learns from a directory's repository, if it has one, which files are ignored. */

import { readFile, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join, relative, sep } from "node:path";
import { Confine } from "../confine.ts";
import { BYTE_ORDER_MARK, BYTES, parentsOf } from "../git/paths.ts";
import type { Git } from "../git/process.ts";
import { type Layout, Repository } from "../git/repository.ts";
import { gitIn, type OuterRules, type Place, prepareStore } from "./store.ts";

export interface Project {
  /** The top of the repository, so that the `.gitignore` files above the directory apply. */
  workTree: string;
  /** Where the files of the directory's repository are, even if its rules do not apply. */
  layout: Layout | "none" | "unknown";
  rules: OuterRules;
  /** The files that the repository tracks although a rule ignores them. */
  trackedIgnored: string[];
  /** The files from which all this was learnt, and their state at the time. */
  sources: string[];
  stamp: string;
}

/** Asking git takes as long as a checkpoint, so the answer is kept until one of its sources changes. */
export async function isCurrent({ sources, stamp }: Project): Promise<boolean> {
  return stamp === (await stampOf(sources));
}

/** Also sets the store up to ignore what the project ignores. */
export async function readProject({ root, store, dataDir }: Place): Promise<Project> {
  let layout: Project["layout"] = "none";
  // A repository that git cannot read, such as another user's, is treated as a plain directory.
  const repository = await Repository.open(new Confine(root, dataDir)).catch(() => {
    layout = "unknown";
    return undefined;
  });
  try {
    // A directory that its repository ignores altogether counts as a project of its own.
    if (repository && !(await repository.isIgnored())) return await inRepository(repository, store);
  } finally {
    await repository?.close();
  }
  await prepareStore(store, "", "");
  const usersFile = await usersIgnoreFile(gitIn(store));
  const sources = [...possibleRepositories(root), usersFile];
  const stamp = await stampOf(sources);
  const rules = { prefix: "", exclude: await textOf(usersFile), files: [] };
  return { workTree: root, layout: repository?.layout ?? layout, rules, trackedIgnored: [], sources, stamp };
}

async function inRepository(repository: Repository, store: string): Promise<Project> {
  const { root } = repository.confine;
  const { workTree, gitDir, commonDir } = repository.layout;
  const prefix = root === workTree ? "" : `${relative(workTree, root).replaceAll(sep, "/")}/`;
  const directoriesAbove = prefix === "" ? [] : ["", ...parentsOf(prefix.slice(0, -1))];
  const ignoreFiles = directoriesAbove.map((directory) => join(directory, ".gitignore"));
  const excludeFile = join(commonDir, "info/exclude");
  const usersFile = await usersIgnoreFile(repository.git);

  const sources = [
    ...possibleRepositories(root),
    ...ignoreFiles.map((file) => join(workTree, file)),
    usersFile,
    excludeFile,
    join(gitDir, "index"),
    join(commonDir, "config"),
  ];
  const stamp = await stampOf(sources);
  const rules: OuterRules = { prefix, exclude: `${await textOf(usersFile)}\n${await textOf(excludeFile)}`, files: [] };
  for (const file of ignoreFiles) rules.files.push([file, await textOf(join(workTree, file))]);

  const listTracked = ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard", ...repository.pathspecs(".")];
  const trackedIgnored = await repository.git.list(listTracked, BYTES);
  await prepareStore(store, repository.config.text, rules.exclude);
  return { workTree, layout: repository.layout, rules, trackedIgnored, sources, stamp };
}

async function usersIgnoreFile(git: Git): Promise<string> {
  const chosen = await git.line(["config", "--path", "--get", "core.excludesFile"], { acceptStatus1: true });
  return chosen || join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "git/ignore");
}

/** Every place where a `git init` would change the answer. */
function possibleRepositories(directory: string): string[] {
  const parent = dirname(directory);
  return [join(directory, ".git"), ...(parent === directory ? [] : possibleRepositories(parent))];
}

async function stampOf(files: string[]): Promise<string> {
  const all = await Promise.all(files.map((file) => stat(file).catch(() => undefined)));
  // A `.git` directory's own time changes with almost every git command, and says nothing.
  return all.map((stats) => (stats?.isFile() ? `${stats.ino} ${stats.size} ${stats.ctimeMs}` : stats?.ino)).join();
}

/** Follows a link, as git does, but never waits on a pipe. A byte order mark is dropped. */
export async function textOf(file: string): Promise<string> {
  const stats = await stat(file).catch(() => undefined);
  const text = stats?.isFile() ? await readFile(file, "latin1").catch(() => "") : "";
  return text.replace(BYTE_ORDER_MARK, "");
}
