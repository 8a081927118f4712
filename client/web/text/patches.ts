/** Reads a unified patch, git's or pi's. It may have been cut short, which a strict parser would refuse. */

import type { Line } from "./Code.tsx";

export interface FilePatch {
  name: string;
  /** git's file modes. A new file has no old mode, and a deleted file has no new mode. pi's patches have neither. */
  oldMode?: string;
  newMode?: string;
  binary?: boolean;
  hunks: PatchLine[][];
  /** The numbers of each hunk's first line, in the old file and the new. */
  starts: { old: number; new: number }[];
}

/** A line of a hunk. If the line ends with a carriage return, `text` keeps it. */
export interface PatchLine extends Line {
  /** No newline follows the line. */
  unterminated?: boolean;
}

const CHANGES: Record<string, Line["change"]> = { "+": "added", "-": "removed" };
const FILE_START = "diff --git ";

export function readPatch(patch: string): FilePatch[] {
  let file: FilePatch = { name: "", hunks: [], starts: [] };
  const files = patch.startsWith(FILE_START) ? [] : [file];
  let next = { old: 0, new: 0 };
  for (const row of patch.split("\n")) {
    const hunk = file.hunks.at(-1);
    const [, oldStart, newStart] = /^@@ -(\d+)(?:,\d+)? \+(\d+)/.exec(row) ?? [];
    if (row.startsWith(FILE_START)) {
      file = { name: nameIn(row.slice(FILE_START.length)), hunks: [], starts: [] };
      files.push(file);
    } else if (oldStart) {
      file.hunks.push([]);
      next = { old: Number(oldStart), new: Number(newStart) };
      file.starts.push({ ...next });
    } else if (!hunk) {
      readHeader(row, file);
    } else if (row.startsWith("\\")) {
      const last = hunk.at(-1);
      if (last) last.unterminated = true;
    } else if (/^[-+ ]/.test(row)) {
      const change = CHANGES[row.charAt(0)];
      hunk.push({ text: row.slice(1), change, number: change === "removed" ? next.old : next.new });
      if (change !== "added") next.old++;
      if (change !== "removed") next.new++;
    }
  }
  return files;
}

function readHeader(row: string, file: FilePatch): void {
  const mode = row.slice(-6);
  const keepsMode = /^index \S+ \d{6}$/.test(row);
  if (keepsMode || /^(old|deleted file) mode /.test(row)) file.oldMode = mode;
  if (keepsMode || /^(new|new file) mode /.test(row)) file.newMode = mode;
  if (row.startsWith("Binary files ")) file.binary = true;
}

/**
 * Reads NAME from "a/NAME b/NAME". A name may contain spaces, but the two halves are equally long unless the file was
 * renamed. A patch with a rename has only that one file, whose name the caller knows.
 */
function nameIn(names: string): string {
  return names.slice((names.length + 1) / 2).replace(/^("?)b\//, "$1");
}
