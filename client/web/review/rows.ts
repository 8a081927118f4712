/** Lays one file's patch out as rows, in one column or two. */

import { hasLines, NO_NEWLINE, notesOn } from "../text/diffs.ts";
import { type FilePatch, readPatch } from "../text/patches.ts";

export interface DiffLine {
  /** Stays the same while the file changes elsewhere, so that the line keeps its element and the reader their place. */
  key: string;
  /** Its place among the file's lines, for finding its colours. */
  index: number;
  text: string;
  change: "added" | "removed" | undefined;
  /** In the old file for a removed line, and otherwise in the new. */
  number: number;
  oldNumber: number;
  /** The text of the line that this one replaced, or was replaced by. */
  counterpart?: string;
}

export type Row =
  | { type: "note"; key: string; text: string }
  /** Unchanged lines that are left out. At the end of a file, nobody knows how many. */
  | { type: "gap"; key: string; lines: number | undefined }
  /** One line, or in two columns the old and the new. An unchanged line is both. */
  | { type: "lines"; key: string; cells: (DiffLine | undefined)[] };

export interface Layout {
  rows: Row[];
  lines: DiffLine[];
}

/** @param context The number of unchanged lines that the patch was asked to have around each change. */
export function layOut(patch: string, context: number, sideBySide: boolean): Layout {
  // A file that changed its kind is two entries. One that became a directory is followed by that directory's files.
  const all = readPatch(patch);
  const files = all.filter(({ name }) => name === all[0]?.name);
  const layout: Layout = { rows: [], lines: [] };
  for (const [at, file] of files.entries()) {
    for (const text of notesOn(file, files[at - 1], files[at + 1])) layout.rows.push({ type: "note", key: text, text });
    addHunks(layout, file, `${at} `, { context, sideBySide });
  }
  return layout;
}

function addHunks(
  layout: Layout,
  file: FilePatch,
  prefix: string,
  options: { context: number; sideBySide: boolean },
): void {
  const { rows, lines } = layout;
  const repeats = new Map<string, number>();
  let nextOld = 1;
  for (const [at, hunk] of file.hunks.entries()) {
    const start = file.starts[at]?.old ?? 0;
    if (start > nextOld) rows.push({ type: "gap", key: `${prefix}gap ${nextOld}`, lines: start - nextOld });
    nextOld = start;

    const first = lines.length;
    for (const { text, change, number = 0 } of hunk) {
      // The old file does not change, so its line numbers are stable. An added line is known by its text.
      const repeat = change === "added" ? (repeats.get(text) ?? 0) : 0;
      if (change === "added") repeats.set(text, repeat + 1);
      const key = prefix + (change === "added" ? `+${repeat} ${text}` : nextOld);
      const kind = change === "note" ? undefined : change;
      lines.push({ key, index: lines.length, text: text.replace(/\r$/, ""), change: kind, number, oldNumber: nextOld });
      if (change !== "added") nextOld++;
    }
    addLines(rows, lines.slice(first), options.sideBySide);
    const unterminated = hasLines(file) && hunk.some((line) => line.unterminated && line.change);
    if (unterminated) rows.push({ type: "note", key: `${prefix}newline`, text: NO_NEWLINE });
  }

  const last = file.hunks.at(-1) ?? [];
  const trailing = last.length - 1 - last.findLastIndex(({ change }) => change);
  if (last.length > 0 && trailing >= options.context) rows.push({ type: "gap", key: `${prefix}end`, lines: undefined });
}

/** git lists a change as its removed lines and then its added ones. They are paired in that order. */
function addLines(rows: Row[], lines: DiffLine[], sideBySide: boolean): void {
  let removed: DiffLine[] = [];
  let added: DiffLine[] = [];
  const endChange = (): void => {
    for (let at = 0; at < Math.max(removed.length, added.length); at++) {
      const [old, now] = [removed[at], added[at]];
      if (old && now) [old.counterpart, now.counterpart] = [now.text, old.text];
      if (sideBySide) rows.push({ type: "lines", key: (now ?? old)?.key ?? "", cells: [old, now] });
    }
    for (const line of sideBySide ? [] : [...removed, ...added])
      rows.push({ type: "lines", key: line.key, cells: [line] });
    [removed, added] = [[], []];
  };
  for (const line of lines) {
    if (line.change) {
      (line.change === "added" ? added : removed).push(line);
      continue;
    }
    endChange();
    rows.push({ type: "lines", key: line.key, cells: sideBySide ? [line, line] : [line] });
  }
  endChange();
}
