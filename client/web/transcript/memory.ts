/** What the reader has done to the transcript. It outlives the rows, which leave the page when they scroll away. */

import { createContext, use } from "react";
import type { Session } from "../../index.ts";
import { useSession } from "../state/context.ts";
import { useLoad } from "../state/loading.ts";
import { Signal } from "../state/signal.ts";
import type { Row, Text } from "./rows.ts";

export class Memory {
  /** By the key of a card or a fold. */
  readonly choices = new Signal<ReadonlyMap<string, boolean>>(new Map());
  /** The rows that the reader has scrolled to. Nothing folds or closes by itself under their eyes. */
  readonly visited = new Set<string>();
  /** The cards that were open, by themselves, when the reader had them in view. */
  readonly leftOpen = new Set<string>();
  /** Whether the page keeps to the end of the transcript. */
  following = true;
  private readonly texts = new Map<string, Promise<string>>();

  choose(key: string, open: boolean): void {
    this.choices.set(new Map(this.choices.get()).set(key, open));
  }

  holdsOpen(members: Row[]): boolean {
    const choices = this.choices.get();
    return members.some((row) => choices.get(row.key) || this.visited.has(row.key));
  }

  fullText(session: Session, text: Text): Promise<string> {
    const id = text.full?.id ?? "";
    const whole = this.texts.get(id) ?? session.fullText(text);
    this.texts.set(id, whole);
    whole.catch(() => this.texts.delete(id));
    return whole;
  }
}

export const MemoryContext = createContext(new Memory());

/** The start of a text at once, and all of it when it has been fetched. */
export function useFullText(text: Text | undefined): string {
  const session = useSession();
  const memory = use(MemoryContext);
  const { value } = useLoad(() => text?.full && memory.fullText(session, text), [text?.full?.id]);
  return (text?.full && value) || (text?.text ?? "");
}
