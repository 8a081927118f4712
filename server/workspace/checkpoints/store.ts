/**
 * Where one directory's checkpoints are kept: a git directory of Pier's own, with that directory as its working tree.
 *
 * It shares nothing with the project's repository, so the project's index, refs, hooks and `gc` have no effect on it,
 * and it has none on them. The functions of this folder must not overlap for one store.
 */

import { hash } from "node:crypto";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { PierError } from "../../../protocol/errors.ts";
import { readJson, statsOf, writeJson } from "../disk.ts";
import { Git } from "../git/process.ts";

/** A directory, and the store of its checkpoints. All are real paths. */
export interface Place {
  root: string;
  store: string;
  /** Left out, if it is inside `root`. */
  dataDir: string | undefined;
}

export interface Checkpoint {
  /** The id of git's tree, whose paths are relative to the directory. */
  tree: string;
  /** The name of its `Details`. */
  details: string;
}

export type Omission = [path: string, reason: "repository" | "large" | "unreadable"];

/** What a git tree cannot hold. */
export interface Details {
  /** The permissions of an ordinary new executable file. An ordinary plain file has the same, without execution. */
  usualMode: number;
  /** The permissions of the files that differ from those. */
  fileModes: [path: string, mode: number][];
  directoryModes: [path: string, mode: number][];
  omitted: Omission[];
  rules: OuterRules;
  /** Rises whenever a file that was ignored may have come into the checkpoints. */
  rulesVersion: number;
}

/** The rules for ignoring files that come from outside the directory. */
export interface OuterRules {
  /** The directory's path in its repository. It is empty, or ends in a slash. */
  prefix: string;
  /** The user's own rules, and then the repository's `info/exclude`. */
  exclude: string;
  /** The `.gitignore` files above the directory, by their paths in the repository. */
  files: [path: string, text: string][];
}

/** The name under which a restored file is written, before it is renamed. */
export const PARTIAL_FILE = ".pier-restoring";

/** A first checkpoint copies the whole directory. */
const TIMEOUT_MS = 120_000;

/** This file outranks every `.gitattributes`, so bytes go in and come out unchanged. */
const ATTRIBUTES = "* -text -eol -crlf -filter -ident -working-tree-encoding\n";

/** These come after the project's settings and the user's, and override them. */
const SETTINGS = `[core]
repositoryformatversion = 1
autocrlf = false
checkStat = default
fileMode = ${process.platform !== "win32"}
ignoreStat = false
protectHFS = false
protectNTFS = false
sharedRepository = false
sparseCheckout = false
splitIndex = false
trustctime = true
[extensions]
objectFormat = sha1
[index]
sparse = false
`;

/** Outside a repository there is no setting to follow, so the platform's usual file system is assumed. */
const DEFAULT_SETTINGS = `[core]\nignoreCase = ${process.platform !== "linux"}\n`;

/**
 * Makes the store if it is missing, and sets it up like the project.
 * @param config The project's harmless settings, in `latin1` like `exclude`.
 */
export async function prepareStore(store: string, config: string, exclude: string): Promise<void> {
  await mkdir(store, { recursive: true, mode: 0o700 });
  for (const folder of ["objects", "refs", "info", "details"]) await mkdir(join(store, folder), { recursive: true });
  await writeFile(join(store, "HEAD"), "ref: refs/heads/none\n");
  await writeFile(join(store, "config"), DEFAULT_SETTINGS + config + SETTINGS, "latin1");
  await writeFile(join(store, "info/attributes"), ATTRIBUTES);
  await writeFile(join(store, "info/exclude"), `${exclude}\n${PARTIAL_FILE}\n`, "latin1");
}

/** What the umask leaves of full permissions, as seen on a directory that `prepareStore` made. */
export async function usualModeIn(store: string): Promise<number> {
  return ((await statsOf(join(store, "objects")))?.mode ?? 0o755) & 0o777;
}

interface GitOptions {
  /** Where git runs. Default: the store. */
  directory?: string;
  /** Default: `directory`. */
  workTree?: string;
  /** The name of an index in the store. Default: none. */
  index?: string;
}

export function gitIn(store: string, { directory = store, workTree = directory, index }: GitOptions = {}): Git {
  const variables = { GIT_DIR: store, GIT_WORK_TREE: workTree, GIT_INDEX_FILE: join(store, index ?? "no-index") };
  return new Git(directory, variables, TIMEOUT_MS);
}

/** Returns the name of the details, which is the same for equal details. */
export async function saveDetails(store: string, details: Details): Promise<string> {
  const name = hash("sha256", JSON.stringify(details)).slice(0, 32);
  await writeJson(join(store, "details", name), details);
  return name;
}

export async function detailsOf(store: string, { details }: Checkpoint): Promise<Details> {
  const found = await readJson<Details>(join(store, "details", details));
  if (!found) throw new PierError("not_found", "That checkpoint is no longer kept.");
  return found;
}
