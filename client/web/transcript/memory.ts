/** What the reader has opened, closed and seen. This outlives the rows, which are unmounted when they scroll away. */

import { createContext, use } from "react";
import type { Session } from "../../index.ts";
import { useSession } from "../state/context.ts";
import { useLoad } from "../state/loading.ts";
import type { Drawn } from "../state/places.ts";
import { Signal } from "../util/signal.ts";
import type { Row, Text } from "./rows/types.ts";

export class Memory {
  /** Whether the reader has opened or closed each card or fold, by its key. */
  readonly choices = new Signal<ReadonlyMap<string, boolean>>(new Map());
  /** The rows that the reader has scrolled to. These never fold or close automatically. */
  readonly visited = new Set<string>();
  /** The cards that had opened automatically when the reader had them in view. */
  readonly leftOpen = new Set<string>();
  private readonly texts = new Map<string, Promise<string>>();

  constructor(drawn?: Drawn) {
    if (drawn) this.keepOpen(drawn);
  }

  keepOpen({ rows, cards }: Drawn): void {
    for (const key of rows) this.visited.add(key);
    for (const key of cards) this.leftOpen.add(key);
  }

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

/** Returns the start of a text at once, and the whole text when it has been fetched. */
export function useFullText(text: Text | undefined): string {
  const session = useSession();
  const memory = use(MemoryContext);
  const { value } = useLoad(() => text?.full && memory.fullText(session, text), [text?.full?.id]);
  return (text?.full && value) || (text?.text ?? "");
}
