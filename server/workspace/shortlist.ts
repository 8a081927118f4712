/** Keeps the first few of many items, in order. Sorting all the items would block the thread. */
export class Shortlist<Item> {
  private items: Item[] = [];
  /** An item can be among the first only if it sorts before this cutoff. */
  private cutoff: Item | undefined;
  private added = 0;

  constructor(
    private readonly limit: number,
    private readonly compare: (a: Item, b: Item) => number,
  ) {}

  /** Whether more were added than are kept. */
  get truncated(): boolean {
    return this.added > this.limit;
  }

  /** False only if the item cannot be among the first, and `truncated` is true already. */
  mayKeep(item: Item): boolean {
    return this.cutoff === undefined || this.compare(item, this.cutoff) < 0;
  }

  add(item: Item): void {
    this.added++;
    if (!this.mayKeep(item)) return;
    this.items.push(item);
    if (this.items.length >= 2 * this.limit) this.trim();
  }

  /** Equal items stay in the order in which they were added. */
  sorted(): Item[] {
    this.trim();
    return [...this.items];
  }

  private trim(): void {
    this.items.sort(this.compare);
    if (this.items.length <= this.limit) return;
    this.items.length = this.limit;
    this.cutoff = this.items.at(-1);
  }
}

export function byCodeUnits(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}
