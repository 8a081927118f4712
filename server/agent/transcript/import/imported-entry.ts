/** An entry on its way from a file into the store. */

import { createHash } from "node:crypto";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { ensureRoom } from "../../../common/heap.ts";
import type { JsonLine } from "./json-line.ts";

/** The fields with which pi's entries name one another. */
const REFERENCES = ["parentId", "firstKeptEntryId", "fromId", "targetId"];

export interface ImportedEntry {
  line: number;
  /** Only an outline, if `source` says so. */
  entry: SessionEntry;
  /** The line as it was written. Undefined if a migration or a repair has changed the entry. */
  source: JsonLine | undefined;
  /** The heap that it takes to write the entry out again. */
  cost: number;
}

/** Only a repair changes an entry, and a repair holds its entries whole. */
export function replaceEntry(filed: ImportedEntry, entry: SessionEntry): void {
  if (entry === filed.entry) return;
  filed.entry = entry;
  filed.source = undefined;
}

/** The entry with all of its content, and its line if that can be stored as it is. */
export function wholeOf({ entry, source, cost }: ImportedEntry): { entry: SessionEntry; json: string | undefined } {
  const json = source?.json;
  ensureRoom(cost);
  return { entry: source?.isOutline && json ? (JSON.parse(json) as SessionEntry) : entry, json };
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
