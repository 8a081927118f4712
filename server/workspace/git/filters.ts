/**
 * Decides whether a file has changed when its filter comes from the repository, and so is not run.
 *
 * Without its filter such a file does not equal what is stored, so a new time stamp alone would make it look modified.
 * The index also records the size that the file had in the working tree, and only that size can be compared. Paths here
 * are in `latin1`, so that every name goes back to git as it came.
 */

import { lstat } from "node:fs/promises";
import { BYTES, nulSeparated, onDisk, toText } from "./paths.ts";
import type { Repository } from "./repository.ts";

/** What `ls-files --debug` prints after a path's NUL: four lines, and then one with the size. The next path follows. */
const INDEX_DETAILS = /^(?: {2}[^\n]*\n){4} {2}size: (\d+)\t[^\n]*\n/;

/** git's words for a file with no filter. A repository could also define filters of these names. */
const NO_FILTER = new Set(["unspecified", "unset", "set"]);

interface Candidate {
  path: string;
  /** The id of its content in the index. */
  blob: string;
  size: number;
}

/**
 * Finds the files whose filter changes their size, and whose size in the working tree still matches the index. Marks
 * them as unchanged in the copy of the index, and returns their paths as text.
 */
export async function ignoreTouchedFiles(repository: Repository, within: string): Promise<string[]> {
  if (repository.config.skippedFilters.size === 0) return [];
  const blobs = await possiblyModified(repository, within);
  if (blobs.size === 0) return [];
  const filtered = await underSkippedFilter(repository, blobs);
  if (filtered.size === 0) return [];
  const sameSize = await ofRecordedSize(repository, filtered, within);
  const touched = await resizedByFilter(repository, sameSize);
  if (touched.length === 0) return [];
  const command = ["-c", "core.splitIndex=false", "update-index", "--assume-unchanged", "-z", "--stdin"];
  await repository.git.text(command, { input: nulSeparated(touched) });
  return touched.map(toText);
}

/** The blob of each file whose time stamp or size differs from the index, while its mode is the same. */
async function possiblyModified(repository: Repository, within: string): Promise<Map<string, string>> {
  const options = ["--raw", "-z", "--relative", "--diff-filter=M", "--ignore-submodules"];
  const listing = repository.git.groups(["diff-files", ...options, ...repository.pathspecs(within)], 2, BYTES);
  const blobs = new Map<string, string>();
  for await (const [header = "", path = ""] of listing) {
    const [oldMode, newMode, blob = ""] = header.slice(1).split(" ");
    if (oldMode === newMode) blobs.set(path, blob);
  }
  return blobs;
}

async function underSkippedFilter(repository: Repository, blobs: Map<string, string>): Promise<Map<string, string>> {
  const input = nulSeparated([...blobs.keys()]);
  const listing = repository.git.groups(["check-attr", "-z", "--stdin", "filter"], 3, { ...BYTES, input });
  const filtered = new Map<string, string>();
  for await (const [path = "", , filter = ""] of listing) {
    const blob = blobs.get(path);
    if (blob && repository.config.skippedFilters.has(filter) && !NO_FILTER.has(filter)) filtered.set(path, blob);
  }
  return filtered;
}

async function ofRecordedSize(
  repository: Repository,
  blobs: Map<string, string>,
  within: string,
): Promise<Candidate[]> {
  const listing = repository.git.records(["ls-files", "--debug", "-z", ...repository.pathspecs(within)], BYTES);
  const recorded: Candidate[] = [];
  let path = "";
  for await (const records of listing) {
    for (const record of records) {
      const [details = "", size] = INDEX_DETAILS.exec(record) ?? [];
      const blob = blobs.get(path);
      if (blob && size) recorded.push({ path, blob, size: Number(size) });
      path = record.slice(details.length);
    }
  }

  const same: Candidate[] = [];
  for (const file of recorded) {
    const stats = await lstat(onDisk(repository.confine.root, file.path)).catch(() => undefined);
    // The index keeps only the low 32 bits of a size.
    if (stats?.isFile() && stats.size % 2 ** 32 === file.size) same.push({ ...file, size: stats.size });
  }
  return same;
}

/** If a filter kept a file's size, it most likely left the content alone, so git can compare that file by itself. */
async function resizedByFilter({ git }: Repository, files: Candidate[]): Promise<string[]> {
  const input = Buffer.from(files.map(({ blob }) => blob).join("\n"));
  const listing = await git.text(["cat-file", "--buffer", "--batch-check=%(objectsize)"], { input });
  const storedSizes = listing.split("\n");
  return files.filter(({ size }, index) => size !== Number(storedSizes[index])).map(({ path }) => path);
}
