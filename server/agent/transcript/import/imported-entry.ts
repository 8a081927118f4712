/** An entry on its way from a file, or from another session, into the store. */

import { createHash } from "node:crypto";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";

/** The fields with which pi's entries name one another. */
const REFERENCES = ["parentId", "firstKeptEntryId", "fromId", "targetId"];

export interface ImportedEntry {
  line: number;
  entry: SessionEntry;
  /** The line as it was written. Undefined if a migration or a repair has changed the entry. */
  json: string | undefined;
  /** The heap that it takes to write the entry out again. */
  cost: number;
}

export function replaceEntry(filed: ImportedEntry, entry: SessionEntry): void {
  if (entry === filed.entry) return;
  filed.entry = entry;
  filed.json = undefined;
}

/** Returns the entry with its references changed to the new ids. Returns the same object if no reference changes. */
export function renamed(entry: SessionEntry, newId: (id: string) => string | undefined): SessionEntry {
  let result = entry;
  for (const field of REFERENCES) {
    const before = Reflect.get(entry, field) as string;
    const after = newId(before);
    if (after !== undefined && after !== before) result = { ...result, [field]: after };
  }
  return result;
}

/** An id that a repair makes up. It is the same at each import, so that repairing a file again adds nothing. */
export function idFrom(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 24);
}
