/** Cuts a line into pieces that each have one colour, and are either changed or not. */

import { diffWordsWithSpace } from "diff";
import type { Token } from "../text/highlighter.worker.ts";
import type { DiffLine } from "./rows.ts";

export interface Piece {
  text: string;
  color: string | undefined;
  changed: boolean;
}

/** Comparing words is quadratic, so it stops at these. */
const LONGEST_LINE = 1000;
const MOST_EDITS = 40;
/** Lines that share less than this part of their text are different lines, and marking their words would be noise. */
const LEAST_SHARED = 0.4;

export function piecesOf(line: DiffLine, tokens: Token[] = []): Piece[] {
  const { text } = line;
  // The colours may be those of an earlier version of the file.
  const coloured = tokens.map(([part]) => part).join("") === text ? tokens : [[text, undefined] as const];
  const changed = changedCharacters(line);
  if (!changed) return coloured.map(([part, color]) => ({ text: part, color, changed: false }));

  const pieces: Piece[] = [];
  let start = 0;
  for (const [part, color] of coloured) {
    const end = start + part.length;
    for (let at = start + 1; at <= end; at++) {
      if (at < end && changed[at] === changed[start]) continue;
      pieces.push({ text: text.slice(start, at), color, changed: changed[start] ?? false });
      start = at;
    }
  }
  return pieces;
}

function changedCharacters({ text, counterpart, change }: DiffLine): boolean[] | undefined {
  if (counterpart === undefined || text.length + counterpart.length > 2 * LONGEST_LINE) return undefined;
  const [before, after] = change === "removed" ? [text, counterpart] : [counterpart, text];
  const parts = diffWordsWithSpace(before, after, { maxEditLength: MOST_EDITS }) ?? [];
  const shared = parts.map(({ added, removed, value }) => (added || removed ? "" : value)).join("");
  if (shared.trim().length < LEAST_SHARED * Math.min(before.trim().length, after.trim().length)) return undefined;
  const own = parts.filter(({ added, removed }) => (change === "removed" ? !added : !removed));
  return own.flatMap(({ value, added, removed }) => new Array<boolean>(value.length).fill(added || removed));
}
