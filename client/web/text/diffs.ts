/** Turns a change into lines to draw, in one column. Changes that lines cannot show are described in notes. */

import { diffLines } from "diff";
import type { Line } from "./Code.tsx";
import { type FilePatch, readPatch } from "./patches.ts";

const DIFF_TIMEOUT_MS = 200;

const LINK = "120000";
const SUBMODULE = "160000";
const EXECUTABLE = "100755";

export const NO_NEWLINE = "No newline at the end of the file.";

export const GAP: Line = { text: "⋯", change: "note" };

/** The lines of a unified patch. */
export function patchLines(patch: string): Line[] {
  const files = readPatch(patch);
  // If a file was replaced by a directory, the patch also has that directory's files, so each needs its name.
  const named = new Set(files.map(({ name }) => name)).size > 1;
  return files.flatMap((file, index) => {
    const notes = [...(named ? [file.name] : []), ...notesOn(file, files[index - 1], files[index + 1])];
    return [...notes.map(note), ...hunkLines(file)];
  });
}

/** Describes what a file's lines cannot show. `previous` and `next` are its neighbours in the patch. */
export function notesOn(file: FilePatch, previous: FilePatch | undefined, next: FilePatch | undefined): string[] {
  return [summaryOf(file, previous, next), lineEndingChange(file.hunks.flat())].flatMap((text) => text || []);
}

/** A link's target and a submodule's commit are not lines of a file. */
export function hasLines({ oldMode, newMode = oldMode }: FilePatch): boolean {
  return newMode !== LINK && newMode !== SUBMODULE;
}

/** The lines of a replacement whose position in its file is not known. */
export function replacementLines(before: string, after: string): Line[] {
  const parts = diffLines(before, after, { ignoreNewlineAtEof: true, timeout: DIFF_TIMEOUT_MS }) ?? [
    { value: before, removed: true, added: false },
    { value: after, removed: false, added: true },
  ];
  const lines = parts.flatMap(({ value, added, removed }) => {
    const change = added ? "added" : removed ? "removed" : undefined;
    return linesOf(value).map((text): Line => ({ text, change }));
  });
  const endings = lineEndingChange(lines);
  const shown = [...(endings ? [note(endings)] : []), ...lines.map(withoutCarriageReturn)];
  if (before === "" || after === "" || before.endsWith("\n") === after.endsWith("\n")) return shown;
  return [...shown, note(`The newline at the end is ${after.endsWith("\n") ? "added" : "removed"}.`)];
}

/** The lines of a file's new text, when its previous text is not known. */
export function fileLines(content: string): Line[] {
  if (content === "") return [note("The file is empty.")];
  return linesOf(content).map((text, index) => withoutCarriageReturn({ text, number: index + 1 }));
}

/** git shows a change of kind, such as from a file to a link, as a deletion and then an addition of the same name. */
function summaryOf(file: FilePatch, previous: FilePatch | undefined, next: FilePatch | undefined): string | undefined {
  const { name, oldMode, newMode, binary } = file;
  if (next?.name === name) return `The ${kindOf(file)} was replaced by a ${kindOf(next)}.`;
  if (previous?.name === name) return newMode === LINK ? "The link points to:" : `The new ${kindOf(file)}:`;

  const kind = kindOf(file);
  const isPlain = kind === "file";
  if (newMode && !oldMode) return isPlain ? undefined : `A new ${kind}.`;
  if (oldMode && !newMode) return isPlain ? undefined : `The ${kind} was deleted.`;
  if (newMode === LINK) return "The symbolic link points somewhere else.";
  if (newMode === SUBMODULE) return "The submodule is at another commit.";

  const sentences = binary ? ["This binary file has changed."] : [];
  if (oldMode !== newMode) sentences.push(`The file is ${newMode === EXECUTABLE ? "now" : "no longer"} executable.`);
  return sentences.join(" ");
}

function kindOf({ oldMode, newMode = oldMode, binary, hunks }: FilePatch): string {
  if (newMode === LINK) return "symbolic link";
  if (newMode === SUBMODULE) return "submodule";
  if (binary) return "binary file";
  return hunks.length === 0 ? "file with nothing in it" : "file";
}

function hunkLines(file: FilePatch): Line[] {
  return file.hunks.flatMap((hunk, index) => {
    const lines = hunk.flatMap(({ unterminated, ...line }): Line[] => {
      if (!hasLines(file)) return [{ text: line.text, change: line.change }];
      const explained = unterminated && line.change !== undefined;
      return [withoutCarriageReturn(line), ...(explained ? [note(NO_NEWLINE)] : [])];
    });
    return index === 0 ? lines : [GAP, ...lines];
  });
}

/** Describes a change of line endings, since lines that differ only in their ending look the same. */
function lineEndingChange(lines: Line[]): string | undefined {
  const removed = new Set(lines.filter(({ change }) => change === "removed").map(({ text }) => text));
  for (const { text, change } of lines) {
    if (change !== "added" || removed.has(text)) continue;
    if (text.endsWith("\r") && removed.has(text.slice(0, -1))) return "Line endings changed from LF to CRLF.";
    if (removed.has(`${text}\r`)) return "Line endings changed from CRLF to LF.";
  }
  return undefined;
}

function note(text: string): Line {
  return { text, change: "note" };
}

function withoutCarriageReturn(line: Line): Line {
  return { ...line, text: line.text.replace(/\r$/, "") };
}

function linesOf(text: string): string[] {
  return text === "" ? [] : text.replace(/\n$/, "").split("\n");
}
