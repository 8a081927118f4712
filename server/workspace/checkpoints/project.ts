/** Learns from a directory's repository, if it has one, which files are ignored. */

import { readFile } from "node:fs/promises";
import { dirname, join, relative, sep } from "node:path";
import { Confine } from "../confine.ts";
import { statsOf } from "../disk.ts";
import { BYTES, parentsOf } from "../git/paths.ts";
import { Repository } from "../git/repository.ts";
import { type OuterRules, type Place, prepareStore } from "./store.ts";

export interface Project {
  /** The top of the repository, so that the `.gitignore` files above the directory apply. */
  workTree: string;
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
  // A repository that git cannot read, such as another user's, is treated as a plain directory.
  const repository = await Repository.open(new Confine(root, dataDir)).catch(() => undefined);
  try {
    // A directory that its repository ignores altogether counts as a project of its own.
    if (repository && !(await repository.isIgnored())) return await inRepository(repository, store);
  } finally {
    await repository?.close();
  }
  await prepareStore(store, "", "");
  const sources = possibleRepositories(root);
  const rules = { prefix: "", exclude: "", files: [] };
  return { workTree: root, rules, trackedIgnored: [], sources, stamp: await stampOf(sources) };
}

async function inRepository(repository: Repository, store: string): Promise<Project> {
  const { root } = repository.confine;
  const { workTree, gitDir, commonDir } = repository.layout;
  const prefix = root === workTree ? "" : `${relative(workTree, root).replaceAll(sep, "/")}/`;
  const directoriesAbove = prefix === "" ? [] : ["", ...parentsOf(prefix.slice(0, -1))];
  const ignoreFiles = directoriesAbove.map((directory) => join(directory, ".gitignore"));
  const excludeFile = join(commonDir, "info/exclude");

  const sources = [
    ...possibleRepositories(root),
    ...ignoreFiles.map((file) => join(workTree, file)),
    excludeFile,
    join(gitDir, "index"),
    join(commonDir, "config"),
  ];
  const stamp = await stampOf(sources);
  const rules: OuterRules = { prefix, exclude: await textOf(excludeFile), files: [] };
  for (const file of ignoreFiles) rules.files.push([file, await textOf(join(workTree, file))]);

  const listTracked = ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard", ...repository.pathspecs(".")];
  const trackedIgnored = await repository.git.list(listTracked, BYTES);
  await prepareStore(store, repository.config.text, rules.exclude);
  return { workTree, rules, trackedIgnored, sources, stamp };
}

/** Every place where a `git init` would change the answer. */
function possibleRepositories(directory: string): string[] {
  const parent = dirname(directory);
  return [join(directory, ".git"), ...(parent === directory ? [] : possibleRepositories(parent))];
}

async function stampOf(files: string[]): Promise<string> {
  const all = await Promise.all(files.map(statsOf));
  // A `.git` directory's own time changes with almost every git command, and says nothing.
  return all.map((stats) => (stats?.isFile() ? `${stats.ino} ${stats.size} ${stats.ctimeMs}` : stats?.ino)).join();
}

async function textOf(file: string): Promise<string> {
  return (await statsOf(file))?.isFile() ? readFile(file, "latin1") : "";
}
