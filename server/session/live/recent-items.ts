/** The newest items of a session. They are kept in memory, so that attaching needs no read from the store. */

import { encodeInPlace } from "../../../protocol/cbor-encode.ts";
import type { Item } from "../../../protocol/items.ts";
import { LIMITS } from "../../../protocol/limits.ts";

interface Sized {
  item: Item;
  bytes: number;
}

/** A chain of items that ends at the head and fits the page limits. Immutable. */
export class RecentItems {
  static readonly empty = new RecentItems([]);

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

  append(items: readonly Item[]): RecentItems {
    if (items.length === 0) return this;
    const added = items.slice(-LIMITS.pageItems).map((item) => ({ item, bytes: encodeInPlace(item).length }));
    const chain = [...this.chain, ...added].slice(-LIMITS.pageItems);
    let bytes = chain.reduce((total, sized) => total + sized.bytes, 0);
    while (bytes > LIMITS.pageBytes) bytes -= chain.shift()?.bytes ?? 0;
    return new RecentItems(chain);
  }

  /** The items that come after `known`, or all the items if `known` is not in this page. */
  after(known: string | null): Item[] {
    const index = this.chain.findIndex(({ item }) => item.id === known);
    return this.chain.slice(index + 1).map(({ item }) => item);
  }
}
