/** Turns a change into lines to draw, in one column. */

import { diffLines } from "diff";
import type { Line } from "./Code.tsx";

const CHANGES: Record<string, Line["change"]> = { "+": "added", "-": "removed" };
const DIFF_TIMEOUT_MS = 200;

/** Of a unified patch for one file. It may have been cut short, which a strict parser would refuse. */
export function patchLines(patch: string): Line[] {
  const lines: Line[] = [];
  let next: { old: number; new: number } | undefined;
  for (const row of patch.replace(/\n$/, "").split(/\r?\n/)) {
    const [, oldStart, newStart] = /^@@ -(\d+)\S* \+(\d+)/.exec(row) ?? [];
    if (oldStart) {
      if (next) lines.push({ text: "⋯", change: "hunk" });
      next = { old: Number(oldStart), new: Number(newStart) };
    } else if (next && /^[-+ ]/.test(row)) {
      const change = CHANGES[row.charAt(0)];
      lines.push({ text: row.slice(1), change, number: change === "removed" ? next.old : next.new });
      if (change !== "added") next.old++;
      if (change !== "removed") next.new++;
    }
  }
  return lines;
}

/** Of a replacement whose place in its file is not known. */
export function replacementLines(before: string, after: string): Line[] {
  const parts = diffLines(before, after, { ignoreNewlineAtEof: true, timeout: DIFF_TIMEOUT_MS }) ?? [
    { value: before, removed: true, added: false },
    { value: after, removed: false, added: true },
  ];
  return parts.flatMap(({ value, added, removed }) => {
    const change = added ? "added" : removed ? "removed" : undefined;
    return linesOf(value).map((text): Line => ({ text, change }));
  });
}

/** Of a file's new text, when what it held before is not known. */
export function fileLines(content: string): Line[] {
  return linesOf(content).map((text, index) => ({ text, number: index + 1 }));
}

function linesOf(text: string): string[] {
  return text === "" ? [] : text.replace(/\r?\n$/, "").split(/\r?\n/);
}
