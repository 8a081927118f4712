/** The finished items that a client has, arranged as the chain that leads back from the head. */

import type { Item } from "../protocol/items.ts";

export class Transcript {
  /** What to show, oldest first: `earlier`, and then `chain`. */
  items: readonly Item[] = [];
  /** The ids of the shown items that follow a gap. */
  gaps: readonly string[] = [];
  private readonly cache = new Map<string, Item>();
  private head: string | null = null;
  /** Unbroken, and ends at the head. */
  private chain: readonly Item[] = [];
  /**
   * Items that were shown before and are not yet joined to the chain. They stay on the screen while the gap is fetched.
   */
  private earlier: readonly Item[] = [];

  /** The first item that is not loaded on the way back from the head. */
  get missing(): string | null {
    const [oldest] = this.chain;
    return oldest ? oldest.parent : this.head;
  }

  /** Whether `missing` has to be fetched for the screen to be right, and not only to show more. */
  get broken(): boolean {
    return this.missing !== null && (this.earlier.length > 0 || this.chain.length === 0);
  }

  /** The head's id if the head is loaded, so that the server need not send that item again. */
  get knownHead(): string | undefined {
    return this.chain.at(-1)?.id;
  }

  has(id: string): boolean {
    return this.cache.has(id);
  }

  /** Adds items that are not known yet, and moves the head if one is given. */
  update(items: readonly Item[], head = this.head): void {
    if (items.length === 0 && head === this.head) return;
    for (const item of items) this.cache.set(item.id, item);
    this.head = head;

    const tip = this.chain.at(-1)?.id;
    const newer = this.walk(head, tip);
    const carriesOn = tip !== undefined && (newer[0] ? newer[0].parent : head) === tip;
    if (carriesOn) {
      this.chain = this.walk(this.missing).concat(this.chain, newer);
    } else {
      this.earlier = this.items;
      this.chain = newer;
    }
    this.arrange();
  }

  /** Replaces an item with a more complete copy. */
  replace(item: Item): void {
    this.cache.set(item.id, item);
    const swap = (other: Item): Item => (other.id === item.id ? item : other);
    this.chain = this.chain.map(swap);
    this.earlier = this.earlier.map(swap);
    this.arrange();
  }

  /** Gives up on joining the earlier items to the chain. */
  dropEarlier(): void {
    this.earlier = [];
    this.arrange();
  }

  private arrange(): void {
    if (this.missing === null) this.earlier = [];
    if (this.earlier.length > 0) {
      // Drop the earlier items from the first that is in the chain. The rest are in it too, or on an abandoned branch.
      const inChain = new Set(this.chain.map((item) => item.id));
      const meeting = this.earlier.findIndex((item) => inChain.has(item.id));
      if (meeting !== -1) this.earlier = this.earlier.slice(0, meeting);
    }
    this.items = this.earlier.length > 0 ? this.earlier.concat(this.chain) : this.chain;
    this.gaps = this.earlier.length > 0 ? gapsIn(this.items) : [];
  }

  /** The cached ancestors of `from`, itself included, that come after `stop`. Oldest first. */
  private walk(from: string | null, stop?: string): Item[] {
    const found: Item[] = [];
    let item = from === null ? undefined : this.cache.get(from);
    while (item && item.id !== stop) {
      found.push(item);
      item = item.parent === null ? undefined : this.cache.get(item.parent);
    }
    return found.reverse();
  }
}

function gapsIn(items: readonly Item[]): string[] {
  return items.filter((item, index) => index > 0 && item.parent !== items[index - 1]?.id).map((item) => item.id);
}
