/** A person's comments on lines. They are kept in this browser, from the first keystroke until they are sent. */

import { Signal, Stored } from "../util/signal.ts";
import type { LinePlace } from "./placing.ts";

export interface Comment extends LinePlace {
  id: string;
  path: string;
  text: string;
}

export class Comments extends Stored<Comment[]> {
  private static readonly all = new Map<string, Comments>();
  /** The id of the comment that has the focus in this tab, or is about to take it. */
  readonly focused = new Signal<string | undefined>(undefined);
  /** What is said beside the comments when they are sent. */
  readonly note: Stored<string>;

  private constructor(session: string) {
    super(`comments ${session}`, []);
    this.note = new Stored(`review note ${session}`, "");
  }

  static of(session: string): Comments {
    const comments = Comments.all.get(session) ?? new Comments(session);
    Comments.all.set(session, comments);
    return comments;
  }

  add(path: string, place: LinePlace): void {
    const id = crypto.getRandomValues(new Uint32Array(2)).join("-");
    this.set([...written(this.get()), { ...place, id, path, text: "" }]);
    this.focused.set(id);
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

export function placeOf({ path, line, removed }: Comment): string {
  return removed ? `${path}, removed line ${line}` : `${path}:${line}`;
}

export function asPrompt(comments: Comment[], note: string): string {
  const inOrder = comments.toSorted((a, b) => a.path.localeCompare(b.path) || a.line - b.line);
  const parts = inOrder.map((comment) => `${placeOf(comment)}\n> ${comment.quote}\n\n${comment.text.trim()}`);
  return ["Please address these review comments.", note.trim(), ...parts].filter(Boolean).join("\n\n");
}
