/** Asks git what has changed in a session's directory. Nothing is written there, and no program named there is run. */

import { readlink } from "node:fs/promises";
import { devNull } from "node:os";
import { join, relative } from "node:path";
import type { Result } from "../../../protocol/commands.ts";
import { messageOf, PierError } from "../../../protocol/errors.ts";
import type { ChangedFile } from "../../../protocol/finding.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { byteLength, firstBytes } from "../../../protocol/text.ts";
import type { Confine } from "../confine.ts";
import { ignoreTouchedFiles } from "../git/filters.ts";
import { Repository } from "../git/repository.ts";
import { byCodeUnits, Shortlist } from "../shortlist.ts";
import { countUntrackedLines } from "./line-counts.ts";

/** The most untracked files in one diff, since each file takes a git process of its own. */
const UNTRACKED_IN_DIFF = 100;

/** The user's own configuration still applies, so the settings that shape a diff are overridden here. */
const SETTINGS = [
  "core.quotePath=false",
  "core.safecrlf=false",
  // With this, git compares the content of a file whose time stamp has changed, and leaves it out if that is the same.
  "diff.autoRefreshIndex=true",
  "diff.context=3",
  "diff.interHunkContext=0",
  "diff.relative=false",
  "diff.suppressBlankEmpty=false",
];
const DIFF = [
  ...SETTINGS.flatMap((setting) => ["-c", setting]),
  "diff",
  "--no-ext-diff",
  "--no-textconv",
  "--no-color",
  "--no-renames",
  "--src-prefix=a/",
  "--dst-prefix=b/",
  `-O${devNull}`,
];
/** To look inside a submodule, git would start another git there, which would obey the submodule's configuration. */
const SUBMODULES_BY_COMMIT = ["--ignore-submodules=dirty", "--submodule=short"];

const STATUSES: Record<string, ChangedFile["status"]> = { A: "added", D: "deleted" };
const MISSING_OBJECT = /unable to read|bad (tree )?object/;

export async function changes(confine: Confine): Promise<Result<"changes">> {
  const repository = await Repository.open(confine);
  if (!repository) return { repository: false, files: [], truncated: false };
  return readAndClose(repository, async () => {
    const first = new Shortlist<ChangedFile>(LIMITS.fileEntries, (a, b) => byCodeUnits(a.path, b.path));
    const unchecked = (await ignoreTouchedFiles(repository, ".")).slice(0, LIMITS.fileEntries);
    await addTrackedChanges(repository, first);
    for await (const paths of repository.files(["--others"], ".")) {
      for (const path of paths) first.add({ path, status: "untracked", added: null, removed: null });
    }
    const files = first.sorted();
    await countUntrackedLines(confine, files);
    const ignored = await repository.isIgnored();
    return {
      repository: true,
      files,
      truncated: first.truncated,
      ...(unchecked.length > 0 && { unchecked }),
      ...(ignored && { ignored }),
    };
  });
}

/** The working tree against the last commit, with untracked files as new ones. */
export async function diff(confine: Confine, path: string): Promise<Result<"diff">> {
  const within = relative(confine.root, confine.spell(path)) || ".";
  const repository = await Repository.open(confine);
  if (!repository) throw new PierError("not_found", "The session's directory is not in a git repository.");
  return readAndClose(repository, async () => {
    await ignoreTouchedFiles(repository, within);
    const command = await prepareComparison(repository, ["--patch"], within);
    let patch = await repository.git.text(command, { limit: LIMITS.diffBytes });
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

/** Locks the copy of the index, and returns the command that compares the working tree with the last commit. */
async function prepareComparison(repository: Repository, formats: string[], within: string): Promise<string[]> {
  const base = await repository.base();
  await repository.lockIndex();
  return [...DIFF, "--relative", ...SUBMODULES_BY_COMMIT, ...formats, base, ...repository.pathspecs(within)];
}

/** git prints ":modes and ids LETTER" and a path for every file, and then "added TAB removed TAB path" for each. */
async function addTrackedChanges(repository: Repository, files: Shortlist<ChangedFile>): Promise<void> {
  const command = await prepareComparison(repository, ["--raw", "--numstat", "-z"], ".");
  const statuses = new Map<string, ChangedFile["status"]>();
  let letter: string | undefined;
  for await (const records of repository.git.records(command)) {
    for (const record of records) {
      if (letter !== undefined) {
        const status = STATUSES[letter];
        if (status) statuses.set(record, status);
        letter = undefined;
      } else if (record.startsWith(":")) {
        letter = record.slice(-1);
      } else {
        const [added = "", removed = ""] = record.split("\t", 2);
        const path = record.slice(`${added}\t${removed}\t`.length);
        files.add({ path, status: statuses.get(path) ?? "modified", added: lines(added), removed: lines(removed) });
      }
    }
  }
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

function lines(count: string): number | null {
  return count === "-" ? null : Number(count);
}
