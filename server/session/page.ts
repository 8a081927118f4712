/** The newest items of a session, which are kept in memory so that attaching reads nothing. */

import { encodeCbor } from "../../protocol/cbor-encode.ts";
import type { Item } from "../../protocol/items.ts";
import { LIMITS } from "../../protocol/limits.ts";

interface Sized {
  item: Item;
  bytes: number;
}

/** A chain of items that ends at the head and fits the page limits. Immutable. */
export class Page {
  static readonly empty = new Page([]);

  private constructor(private readonly chain: readonly Sized[]) {}

  get head(): string | null {
    return this.chain.at(-1)?.item.id ?? null;
  }

  /** The newest item that is part of the exchange with the model. */
  lastTurn(): Item | undefined {
    return this.chain.findLast(({ item }) => ["user", "assistant", "tool"].includes(item.kind))?.item;
  }

  /** Whether `items` carry on from this page's head, without a branch, and end at `head`. */
  leadsTo(items: readonly Item[], head: string | null): boolean {
    let previous = this.head;
    for (const item of items) {
      if (item.parent !== previous) return false;
      previous = item.id;
    }
    return previous === head;
  }

  append(items: readonly Item[]): Page {
    if (items.length === 0) return this;
    const added = items.slice(-LIMITS.pageItems).map((item) => ({ item, bytes: encodeCbor(item).length }));
    const chain = [...this.chain, ...added].slice(-LIMITS.pageItems);
    let bytes = chain.reduce((total, sized) => total + sized.bytes, 0);
    while (bytes > LIMITS.pageBytes) bytes -= chain.shift()?.bytes ?? 0;
    return new Page(chain);
  }

  /** The items that come after `known`, or all of them if it is not here. */
  after(known: string | null): Item[] {
    const index = this.chain.findIndex(({ item }) => item.id === known);
    return this.chain.slice(index + 1).map(({ item }) => item);
  }
}
