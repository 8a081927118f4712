/** The entries of pi's session that the server may not have yet. */

import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { HolderEntry } from "../../protocol/holding.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { byteLength } from "../../protocol/text.ts";

const BATCH_LENGTH = 256 * 1024;

/** Leaves room in a frame for the rest of a report. */
const ENTRY_BYTES = LIMITS.frameBytes - 1024 * 1024;

/** How much of each text is kept, in an entry that is too large. */
const KEPT_LENGTH = 100_000;

interface Unsent {
  entry: SessionEntry;
  replaces: string | undefined;
}

export class UnsentEntries {
  /** The entry that pi will append to, as of the last `collect`. */
  leaf: string | null = null;
  private unsent: Unsent[] = [];
  private collected = 0;

  get ids(): string[] {
    return this.unsent.map(({ entry }) => entry.id);
  }

  get count(): number {
    return this.unsent.length;
  }

  /**
   * pi tells extensions of a message before it appends the entry, and of some entries not at all. So this is called
   * after every event, and regularly. It costs nothing unless the leaf has moved. Returns whether it has.
   * @param replacedBy Gives the id of the live item that an entry replaces.
   */
  collect({ sessionManager }: ExtensionContext, replacedBy: (entry: SessionEntry) => string | undefined): boolean {
    const leaf = sessionManager.getLeafId();
    if (leaf === this.leaf && this.collected > 0) return false;
    const entries = sessionManager.getEntries();
    for (const entry of entries.slice(this.collected)) this.unsent.push({ entry, replaces: replacedBy(entry) });
    this.collected = entries.length;
    this.leaf = leaf;
    return entries.length > 0;
  }

  /** Forgets the entries that the server has. */
  drop(stored: Set<string>): void {
    this.unsent = this.unsent.filter(({ entry }) => !stored.has(entry.id));
  }

  /** The oldest entries. They stay here until `sent` is called. */
  batch(): HolderEntry[] {
    const batch: HolderEntry[] = [];
    let length = 0;
    for (const { entry, replaces } of this.unsent.slice(0, LIMITS.reportEntries)) {
      const json = toJson(entry);
      length += json.length;
      if (batch.length > 0 && length > BATCH_LENGTH) break;
      batch.push({ json, replaces });
    }
    return batch;
  }

  sent(count: number): void {
    this.unsent.splice(0, count);
  }
}

/** An entry that does not fit in a frame is sent without its images and the rest of its long texts. */
function toJson(entry: SessionEntry): string {
  const whole = JSON.stringify(entry);
  if (byteLength(whole) <= ENTRY_BYTES) return whole;
  const note = "[Left out, since the entry was too large for Pier. pi's file has it.]";
  const shortened = JSON.stringify(entry, (_key, value: unknown) => {
    if (typeof value === "string" && value.length > KEPT_LENGTH) return `${value.slice(0, KEPT_LENGTH)}\n${note}`;
    return (value as { type?: unknown } | null)?.type === "image" ? { type: "text", text: note } : value;
  });
  if (byteLength(shortened) <= ENTRY_BYTES) return shortened;
  const { id, parentId, timestamp } = entry;
  return JSON.stringify({
    type: "custom_message",
    id,
    parentId,
    timestamp,
    customType: "pier",
    content: note,
    display: true,
  });
}
