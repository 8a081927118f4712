/** Dialogs in a terminal: how each is shown, and how a typed line is read as an answer. */

import type { Answer, Dialog } from "../index.ts";
import { drawProposedEdit } from "./diffs.ts";
import { inert, oneLine } from "./terminal.ts";

const HINTS: Record<Dialog["kind"], string> = {
  approval: "Type y to allow, a to always allow, or n and perhaps a reason.",
  confirm: "Type y or n.",
  select: "Type a number, or /cancel.",
  input: "Type the answer, or /cancel.",
  editor: "Type the new text, or /cancel.",
};

/** @param text All of the dialog's text, so that nothing is approved unseen. */
export function toQuestion({ kind, title, options = [] }: Dialog, text: string): string {
  const choices = options.map((option, index) => `  ${index + 1}. ${oneLine(option)}`);
  const heading = kind === "approval" ? `Allow ${oneLine(title)}?` : inert(title);
  const edit = kind === "approval" && title === "edit" ? drawProposedEdit(text) : undefined;
  return [heading, edit ?? inert(text), ...choices, HINTS[kind]].filter(Boolean).join("\n");
}

/** Throws if the line is not a valid answer, since the person may have meant it as a prompt. */
export function toAnswer({ kind, options = [] }: Dialog, line: string): Answer {
  const [, word = "", rest = ""] = /^\s*(\S*)\s*(.*)$/s.exec(line) ?? [];
  const says = (full: string): boolean => [full, full[0]].includes(word.toLowerCase());
  const chosen = options.includes(line.trim()) && !/^\d+$/.test(word) ? line.trim() : options[Number(line) - 1];

  if (line.trim() === "/cancel") return { cancelled: true };
  if (kind === "input" || kind === "editor") return { value: line };
  if (kind === "select" && chosen !== undefined) return { value: chosen };
  if (kind === "confirm" && !rest && (says("yes") || says("no"))) return { confirmed: says("yes") };
  if (kind === "approval" && says("no")) return { decision: "deny", reason: rest || undefined };
  if (kind === "approval" && !rest && (says("yes") || says("always")))
    return { decision: says("yes") ? "allow" : "always" };
  throw new Error(HINTS[kind]);
}
