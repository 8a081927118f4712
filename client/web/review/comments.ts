/** A person's comments on lines. They are kept in this browser, from the first keystroke until they are sent. */

import { Stored } from "../util/signal.ts";
import type { DiffLine } from "./rows.ts";

export interface Comment {
  id: string;
  path: string;
  /** The comment is on a line that was removed, and `line` counts in the old file. */
  removed: boolean;
  line: number;
  /** The line's text, by which it is found again when it has moved. */
  quote: string;
  text: string;
}

/** A minified file has lines of megabytes, which would not fit in the browser's storage. */
const QUOTE_LENGTH = 500;

export class Comments extends Stored<Comment[]> {
  private static readonly all = new Map<string, Comments>();
  /** The comment that this tab has just made, which takes the focus. */
  newest: string | undefined;

  static of(session: string): Comments {
    const comments = Comments.all.get(session) ?? new Comments(`comments ${session}`, []);
    Comments.all.set(session, comments);
    return comments;
  }

  add(path: string, { change, number, text }: DiffLine): void {
    const id = crypto.getRandomValues(new Uint32Array(2)).join("-");
    const quote = text.slice(0, QUOTE_LENGTH);
    this.newest = id;
    this.set([...written(this.get()), { id, path, removed: change === "removed", line: number, quote, text: "" }]);
  }

  change(id: string, changes: Partial<Comment>): void {
    this.set(this.get().map((comment) => (comment.id === id ? { ...comment, ...changes } : comment)));
  }

  remove(ids: string[]): void {
    this.set(this.get().filter(({ id }) => !ids.includes(id)));
  }
}

export function written(comments: Comment[]): Comment[] {
  return comments.filter(({ text }) => text.trim() !== "");
}

/** The nearest line that still reads as the comment's did. Undefined if the line has been rewritten. */
export function lineOf({ removed, line, quote }: Comment, lines: DiffLine[]): DiffLine | undefined {
  const same = lines.filter(
    ({ change, text }) => (change === "removed") === removed && text.slice(0, QUOTE_LENGTH) === quote,
  );
  return same.sort((a, b) => Math.abs(a.number - line) - Math.abs(b.number - line))[0];
}

export function placeOf({ path, line, removed }: Comment): string {
  return removed ? `${path}, removed line ${line}` : `${path}:${line}`;
}

export function asPrompt(comments: Comment[], note: string): string {
  const inOrder = comments.toSorted((a, b) => a.path.localeCompare(b.path) || a.line - b.line);
  const parts = inOrder.map((comment) => `${placeOf(comment)}\n> ${comment.quote}\n\n${comment.text.trim()}`);
  return ["Please address these review comments.", note.trim(), ...parts].filter(Boolean).join("\n\n");
}
