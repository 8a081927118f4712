/** How the server adds entries that a pi outside Pier has appended, in a terminal or to a file. */

import type { HolderEntry } from "../../protocol/holding.ts";
import type { Actor } from "../../protocol/people.ts";
import type { Facts, NewEntry, OpenCall } from "./entries.ts";

/** The entries that one session has in the store. */
export interface StoredEntries {
  /** Those of the ids that are stored. */
  among(ids: string[]): Promise<string[]>;
  read(id: string): Promise<string | undefined>;
}

/** Collects what one transaction is to add to a session. */
export interface OutsideEntries {
  /** With the last of `entries` as the leaf. */
  readonly facts: Facts;
  readonly entries: NewEntry[];
  /** The queued prompts that the entries have used up. */
  readonly usedPrompts: string[];
  /** The start of the first prompt among the entries. */
  readonly preview: string | null;
  /**
   * Skips the lines that are stored already.
   * @param author Who typed the prompts and shell commands that did not come from the queue.
   */
  add(lines: readonly HolderEntry[], author: Actor | undefined): Promise<void>;
  /** Makes the session go on from this entry, if there is such an entry. */
  moveTo(leaf: string | null): Promise<void>;
  /** The entry if it is visible, and otherwise its nearest visible ancestor. Undefined if there is no such entry. */
  headOf(entry: string | null): Promise<string | null | undefined>;
  /** The calls of the last reply that have no result. */
  openCalls(): Promise<OpenCall[]>;
}
