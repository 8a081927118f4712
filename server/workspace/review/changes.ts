/** Asks git what has changed in a session's directory. Nothing is written there, and no program named there is run. */

import { hash } from "node:crypto";
import { readlink } from "node:fs/promises";
import { devNull } from "node:os";
import { join, relative, sep } from "node:path";
import type { Result } from "../../../protocol/commands.ts";
import { messageOf, PierError } from "../../../protocol/errors.ts";
import type { ChangedFile } from "../../../protocol/finding.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { byteLength, firstBytes } from "../../../protocol/text.ts";
import type { Confine } from "../confine.ts";
import { mapPaced, statsOf } from "../disk.ts";
import { ignoreTouchedFiles } from "../git/filters.ts";
import { pathspecs, Repository } from "../git/repository.ts";
import { AS_LIST, asPatch, DIFF, type DiffOptions, newShortlist, RENAMES, readChanges } from "./format.ts";
import { countUntrackedLines } from "./line-counts.ts";

/** The most untracked files in one diff, since each file takes a git process of its own. */
const UNTRACKED_IN_DIFF = 100;
/** git reads the whole of each new file in which it looks for a renamed one. */
const LARGEST_RENAMED_BYTES = 4 * 2 ** 20;

/** To look inside a submodule, git would start another git there, which would obey the submodule's configuration. */
const SUBMODULES_BY_COMMIT = ["--ignore-submodules=dirty", "--submodule=short"];

const MISSING_OBJECT = /unable to read|bad (tree )?object/;

export interface ChangesOptions {
  /** The id of the commit to compare with. Default: the last commit. */
  base?: string | undefined;
  detailed?: boolean | undefined;
}

export async function changes(confine: Confine, options: ChangesOptions = {}): Promise<Result<"changes">> {
  const repository = await Repository.open(confine);
  if (!repository) return { repository: false, files: [], truncated: false };
  return readAndClose(repository, async () => {
    const first = newShortlist();
    const base = options.base ?? (await repository.base());
    const unchecked = (await ignoreTouchedFiles(repository, ".")).slice(0, LIMITS.fileEntries);
    await repository.withIndexLocked(() =>
      readChanges(repository.git.records(comparison(confine, base, AS_LIST, ["."])), (file) => first.add(file)),
    );
    for await (const paths of repository.files(["--others"], ".")) {
      for (const path of paths) first.add({ path, status: "untracked", added: null, removed: null });
    }
    const files = first.sorted();
    await countUntrackedLines(confine, files);
    const ignored = await repository.isIgnored();
    return {
      repository: true,
      files: options.detailed ? await withVersions(confine, base, await withRenames(repository, base, files)) : files,
      truncated: first.truncated,
      ...(unchecked.length > 0 && { unchecked }),
      ...(ignored && { ignored }),
    };
  });
}

/** The working tree against a commit, with untracked files as new ones. */
export async function diff(
  confine: Confine,
  path: string,
  options: DiffOptions & Pick<ChangesOptions, "base"> = {},
): Promise<Result<"diff">> {
  const within = confine.inside(path);
  const paths = options.from === undefined ? [within] : [within, confine.inside(options.from)];
  const repository = await Repository.open(confine);
  if (!repository) throw new PierError("not_found", "The session's directory is not in a git repository.");
  return readAndClose(repository, async () => {
    await ignoreTouchedFiles(repository, within);
    if (options.from !== undefined) await treatAsTracked(repository, await someUntracked(repository, within));
    const command = comparison(confine, options.base ?? (await repository.base()), asPatch(options), paths);
    let patch = await repository.withIndexLocked(() => repository.git.text(command, { limit: LIMITS.diffBytes }));
    let bytes = byteLength(patch);
    const untracked = bytes > LIMITS.diffBytes ? [] : await someUntracked(repository, within);
    for (const file of untracked.slice(0, UNTRACKED_IN_DIFF)) {
      if (bytes > LIMITS.diffBytes) break;
      const addition = await asNew(repository, file);
      patch += addition;
      bytes += byteLength(addition);
    }
    const truncated = bytes > LIMITS.diffBytes || untracked.length > UNTRACKED_IN_DIFF;
    return { patch: firstBytes(patch, LIMITS.diffBytes), truncated };
  });
}

async function readAndClose<Value>(repository: Repository, read: () => Promise<Value>): Promise<Value> {
  try {
    return await read();
  } catch (error) {
    if (!repository.config.partialClone || !MISSING_OBJECT.test(messageOf(error))) throw error;
    const advice = "This is a partial clone, and Pier fetches nothing. `git diff HEAD` there fetches what is missing.";
    throw new PierError("bad_configuration", `${messageOf(error)}. ${advice}`);
  } finally {
    await repository.close();
  }
}

/** The command that compares the working tree with a commit. */
function comparison(confine: Confine, base: string, formats: string[], paths: string[]): string[] {
  return [...DIFF, "--relative", ...SUBMODULES_BY_COMMIT, ...formats, base, ...pathspecs(confine, paths)];
}

/** Joins each deleted file to the new file that it became, whether or not git has been told of that one. */
async function withRenames(repository: Repository, base: string, files: ChangedFile[]): Promise<ChangedFile[]> {
  const having = (wanted: ChangedFile["status"]): string[] =>
    files.filter(({ status }) => status === wanted).map(({ path }) => path);
  if (having("deleted").length === 0) return files;
  await treatAsTracked(repository, having("untracked"));

  const renames = new Map<string, ChangedFile>();
  const command = comparison(repository.confine, base, [...AS_LIST, ...RENAMES, "--diff-filter=R"], ["."]);
  await repository
    .withIndexLocked(() => readChanges(repository.git.records(command), (file) => renames.set(file.path, file)))
    // One unreadable file makes git give up. The files are then listed as deleted and new.
    .catch(() => {});
  const oldNames = new Set([...renames.values()].map(({ from }) => from));
  return files
    .filter(({ path, status }) => !(status === "deleted" && oldNames.has(path)))
    .map((file) => ({ ...file, ...renames.get(file.path), status: file.status }));
}

/** Lists untracked files in the copy of the index, with no content, so that git reads them from the working tree. */
async function treatAsTracked({ confine, git, layout }: Repository, paths: string[]): Promise<void> {
  const stats = await mapPaced(paths, (path) => statsOf(join(confine.root, path)));
  const plain = paths.filter((_, index) => stats[index]?.isFile() && stats[index].size <= LARGEST_RENAMED_BYTES);
  if (plain.length === 0) return;
  const emptyBlob = await git.line(["hash-object", "--stdin"]);
  const fromTop = (path: string): string => relative(layout.workTree, join(confine.root, path)).replaceAll(sep, "/");
  const input = Buffer.from(plain.map((path) => `100644 ${emptyBlob}\t${fromTop(path)}\0`).join(""));
  const wholeIndex = ["-c", "core.splitIndex=false", "-c", "index.sparse=false"];
  await git.text([...wholeIndex, "update-index", "-z", "--index-info"], { input });
}

function withVersions({ root }: Confine, base: string, files: ChangedFile[]): Promise<ChangedFile[]> {
  return mapPaced(files, async (file) => {
    const stats = await statsOf(join(root, file.path));
    return { ...file, version: hash("sha1", `${base} ${stats?.ino} ${stats?.size} ${stats?.ctimeMs}`, "base64url") };
  });
}

/** Returns all the untracked files, or stops early once it has more than a diff shows. */
async function someUntracked(repository: Repository, within: string): Promise<string[]> {
  let untracked: string[] = [];
  for await (const paths of repository.files(["--others"], within)) {
    untracked = untracked.concat(paths);
    if (untracked.length > UNTRACKED_IN_DIFF) break;
  }
  return untracked;
}

async function asNew({ confine, git }: Repository, path: string): Promise<string> {
  // git would look inside a link to a directory, wherever that is.
  const target = await readlink(join(confine.root, path)).catch(() => undefined);
  if (target !== undefined) return newLinkPatch(path, target);
  // A trailing slash marks another repository inside this one.
  if (path.endsWith("/")) return "";
  // A bare "-" would mean standard input.
  const operand = path === "-" ? "./-" : path;
  return git.text([...DIFF, "--no-index", "--", devNull, operand], { limit: LIMITS.diffBytes, acceptStatus1: true });
}

/**
 * The patch that git would write for a new link. A newline in the name or target must not start a line of the patch.
 */
function newLinkPatch(path: string, target: string): string {
  const quoted = (name: string): string => (/["\\\n\r\t]/.test(name) ? JSON.stringify(name) : name);
  const added = target.split("\n").map((line) => `+${line}`);
  return [
    `diff --git ${quoted(`a/${path}`)} ${quoted(`b/${path}`)}`,
    "new file mode 120000",
    "--- /dev/null",
    `+++ ${quoted(`b/${path}`)}`,
    `@@ -0,0 +1${added.length > 1 ? `,${added.length}` : ""} @@`,
    ...added,
    "\\ No newline at end of file\n",
  ].join("\n");
}
