/** Orders a file's entries with parents first, and deals with parents that are missing or form a cycle. */

import { label } from "../blocks.ts";
import { paced } from "../pace.ts";
import type { Damage } from "./damage.ts";
import { type ImportedEntry, replaceEntry } from "./imported-entry.ts";

export class Ancestry {
  private readonly ordered = new Set<ImportedEntry>();
  /** Maps the id of a lost entry to the entry that became its children's parent. */
  private readonly substitutes = new Map<string, ImportedEntry | undefined>();
  /** Maps the id of a lost entry to the id of the first entry that came after it. */
  private readonly successors = new Map<string, string>();

  /**
   * @param byId The entries, in the order of the file.
   * @param lostParents Maps the id of an entry that was left out to its parent's id.
   */
  constructor(
    private readonly byId: Map<string, ImportedEntry>,
    private readonly lostParents: Map<string, string | null>,
    private readonly damage: Damage,
  ) {}

  async parentsFirst(): Promise<ImportedEntry[]> {
    await paced(this.placeAll(), (filed) => filed && this.mendCompaction(filed));
    return [...this.ordered];
  }

  /** Yields each entry once it is placed. Yields undefined at each step in between, so that the caller can pause. */
  private *placeAll(): Generator<ImportedEntry | undefined> {
    // Every entry before `start` is already placed, so making `previous` a parent can never create a cycle.
    let previous: ImportedEntry | undefined;
    for (const start of this.byId.values()) {
      const chain = new Set<ImportedEntry>();
      let next: ImportedEntry | undefined = start;
      while (next && !this.ordered.has(next) && !chain.has(next)) {
        chain.add(next);
        next = this.parentOf(next, previous);
        yield;
      }

      const path = [...chain];
      if (next && chain.has(next)) {
        this.join(next, previous, "is its own ancestor: its parents form a cycle");
        // The rest of the cycle now descends from `next`, and is placed in its turn.
        path.length = path.indexOf(next) + 1;
      }
      for (const filed of path.reverse()) {
        this.ordered.add(filed);
        yield filed;
      }
      previous = start;
    }
  }

  private parentOf(child: ImportedEntry, previous: ImportedEntry | undefined): ImportedEntry | undefined {
    const { parentId } = child.entry;
    if (!parentId) return undefined;
    if (this.byId.has(parentId)) return this.byId.get(parentId);

    const substitute = this.substituteFor(parentId, child, previous);
    const name = typeof parentId === "object" ? "an object" : label(parentId);
    this.join(child, substitute, `names a parent that is not in the file, ${name}`);
    return substitute;
  }

  /**
   * Returns the nearest surviving ancestor, if what is left of the lost entries names one. Otherwise returns the
   * previous entry in the file, since pi appends to the previous entry unless the user has changed branch.
   */
  private substituteFor(
    parentId: string,
    child: ImportedEntry,
    previous: ImportedEntry | undefined,
  ): ImportedEntry | undefined {
    const lost = new Set<string>();
    let id: string | null | undefined = parentId;
    while (id && !this.byId.has(id) && !this.substitutes.has(id) && !lost.has(id)) {
      lost.add(id);
      id = this.lostParents.get(id);
    }

    let substitute = id === null ? undefined : previous;
    if (id && this.byId.has(id)) substitute = this.byId.get(id);
    if (id && this.substitutes.has(id)) substitute = this.substitutes.get(id);
    for (const lostId of lost) {
      this.substitutes.set(lostId, substitute);
      this.successors.set(lostId, child.entry.id);
    }
    return substitute;
  }

  private join(child: ImportedEntry, parent: ImportedEntry | undefined, fault: string): void {
    this.damage.found(child.line, fault, parent ? `it was joined to line ${parent.line}` : "it now comes first");
    replaceEntry(child, { ...child.entry, parentId: parent?.entry.id ?? null });
  }

  /** If pi cannot find the first entry that a compaction kept, it gives the model none of the kept entries. */
  private mendCompaction(filed: ImportedEntry): void {
    const { entry } = filed;
    if (entry.type !== "compaction") return;
    const firstKeptEntryId = this.successors.get(entry.firstKeptEntryId);
    if (firstKeptEntryId) replaceEntry(filed, { ...entry, firstKeptEntryId });
  }
}
