/** How git is asked for a diff, and how its list of changed files is read. */

import { devNull } from "node:os";
import type { ChangedFile } from "../../../protocol/finding.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { byCodeUnits, Shortlist } from "../shortlist.ts";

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
export const DIFF = [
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

/** Follows `DIFF`. Comparing every deleted file with every new one is quadratic, so the number of them is limited. */
export const RENAMES = ["--find-renames", "-l1000"];

/** Follows `DIFF`, for `readChanges`. */
export const AS_LIST = ["--raw", "--no-abbrev", "--numstat", "-z"];

export interface DiffOptions {
  /** The old name of a renamed file. */
  from?: string | undefined;
  context?: number | undefined;
}

const STATUSES: Record<string, ChangedFile["status"]> = { A: "added", D: "deleted", R: "added" };

/** Follows `DIFF`. */
export function asPatch({ from, context = 3 }: DiffOptions): string[] {
  return ["--patch", `--unified=${context}`, ...(from === undefined ? [] : RENAMES)];
}

export function newShortlist(): Shortlist<ChangedFile> {
  return new Shortlist<ChangedFile>(LIMITS.fileEntries, (a, b) => byCodeUnits(a.path, b.path));
}

/**
 * git prints ":modes and ids LETTER" and a path for every file, and then "added TAB removed TAB path" for each. In both
 * parts, a renamed file has its two paths as records of their own.
 * @param found `ids` are the file's modes and ids on both sides.
 */
export async function readChanges(
  listing: AsyncIterable<string[]>,
  found: (file: ChangedFile, ids: string) => void,
): Promise<void> {
  const headers = new Map<string, string>();
  let entry: string[] = [];
  for await (const records of listing) {
    for (const record of records) {
      entry.push(record);
      const [first = "", ...paths] = entry;
      if (paths.length < pathsAfter(first)) continue;
      entry = [];
      if (first.startsWith(":")) {
        headers.set(record, first);
        continue;
      }
      const [added = "", removed = ""] = first.split("\t", 2);
      const [from, path = first.slice(`${added}\t${removed}\t`.length)] = paths;
      const ids = headers.get(path) ?? "";
      const status = STATUSES[letterIn(ids)] ?? "modified";
      found({ path, status, added: lines(added), removed: lines(removed), ...(from && { from }) }, ids);
    }
  }
}

function pathsAfter(record: string): number {
  if (record.startsWith(":")) return letterIn(record) === "R" ? 2 : 1;
  return /^[\d-]+\t[\d-]+\t$/.test(record) ? 2 : 0;
}

function letterIn(header: string): string {
  return header.charAt(header.lastIndexOf(" ") + 1);
}

function lines(count: string): number | null {
  return count === "-" ? null : Number(count);
}
