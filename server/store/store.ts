/** The interface of the database that keeps sessions. */

import { PierError } from "../../protocol/errors.ts";
import type { TreeNode } from "../../protocol/finding.ts";
import type { Item } from "../../protocol/items.ts";
import type { SessionPage, SessionSummary } from "../../protocol/snapshot.ts";
import type { Branch, NewSession, OpenCall } from "../common/entries.ts";
import type { Pack } from "../common/packs/pack.ts";
import type { Scope } from "../common/scope.ts";
import type { ChatRecord, Prompt, Receipt, RecordKey, StoredSession, Write } from "../common/state.ts";
import type { DeviceStore } from "./devices.ts";
import type { LinkStore } from "./links.ts";
import type { ListFilter } from "./listing.ts";
import type { RecordQuery } from "./records.ts";
import type { ShareStore } from "./shares.ts";
import type { SubscriptionStore } from "./subscriptions.ts";
import type { UsageStore } from "./usage.ts";
import type { UserStore } from "./users.ts";
import type { WorkspaceStore } from "./workspaces.ts";

/** The sessions that a search covers. */
export interface Place {
  session: string | undefined;
  /** Without it, every session is searched. */
  scope?: Scope | undefined;
}

export interface Query extends Place {
  /** Every phrase must occur, with its words in order. */
  phrases: string[];
  /** The last word may be the start of a longer one. */
  prefix: boolean;
  among: "names" | "items";
  /** Go on after this match. */
  after: MatchId | undefined;
  /** Begin with `after` itself. */
  inclusive?: boolean;
  limit: number;
}

export interface ItemAddress {
  session: string;
  item: string;
}

export interface MatchId {
  session: string;
  /** Null for the session's name. */
  item: string | null;
}

export interface Match extends MatchId {
  /** The item's time or, for a name, when the session last changed. */
  time: number;
}

/** The branch of another session with which a fork begins. */
export interface Original extends Branch {
  source: string;
}

/** The entries that a new session has before those of its first write. They are never all in memory at once. */
export type History = { copy: Original } | { packs: AsyncIterable<Pack[]> };

export type { ListFilter };

/** Each method that writes takes effect whole or not at all, however large, and is durable when it resolves. */
export interface Store
  extends LinkStore,
    DeviceStore,
    SubscriptionStore,
    WorkspaceStore,
    UserStore,
    ShareStore,
    UsageStore {
  /** @param user The account that owns the session. Default: the owner token. */
  create(session: NewSession, first: Write, user?: string, history?: History): Promise<void>;
  read(session: string): Promise<StoredSession | undefined>;
  /** Makes the caller the only writer, and returns the epoch that the caller's writes must give. */
  claim(session: string): Promise<number>;
  /** Rejects, having changed nothing, unless `epoch` is the latest one claimed. */
  write(session: string, epoch: number, write: Write): Promise<void>;
  delete(session: string, receipt: Receipt | undefined): Promise<void>;

  list(filter: ListFilter): Promise<SessionPage>;
  /** Those of the sessions that exist, archived or not, in no order. */
  summaries(sessions: string[]): Promise<SessionSummary[]>;
  /** The newest first. */
  search(query: Query): Promise<Match[]>;
  /** Whether a search may miss items, because the index is still catching up with a long write. */
  isIndexing(place: Place): Promise<boolean>;
  /** The ids of the sessions that have work left; see `hasWork`. */
  running(): Promise<string[]>;
  interruptedSince(time: number): Promise<string[]>;
  markAlive(sessions: string[], time: number): Promise<void>;
  /** Frees the space of whatever a crash left half made or half deleted, and takes up the work that it left undone. */
  sweep(): Promise<void>;
  /** Throws `unavailable`, with the reason, if a write is known to fail now. */
  checkWritable(): Promise<void>;

  item(session: string, id: string): Promise<Item | undefined>;
  /**
   * The item at each address, or undefined if there is none. Each is decompressed only when it is asked for, so that the
   * caller can let other work run between two.
   */
  items(addresses: ItemAddress[]): Promise<Iterator<Item | undefined, undefined>>;
  /** The page of items that ends with `from`, oldest first. Empty if there is no such item. */
  page(session: string, from: string): Promise<Item[]>;
  /** The page that starts with `from`, and follows the newest child of each item. */
  pageAfter(session: string, from: string): Promise<Item[]>;
  /** A page of the items of all branches, in the order of appending. */
  tree(session: string, after: string | undefined): Promise<TreeNode[]>;
  /** The items that have the same parent as `item`, including `item` itself, oldest first. */
  siblings(session: string, item: string): Promise<TreeNode[]>;
  /** Up to one chunk of a large value. Empty at its end, and undefined if there is no such value or offset. */
  chunk(session: string, value: string, offset: number): Promise<Uint8Array | undefined>;
  /** Every pack in the order of appending, still compressed, in batches of a bounded size or of one pack. */
  packs(session: string): AsyncIterable<Uint8Array[]>;
  /** The JSON of the entries in each of those batches. */
  entries(session: string): AsyncIterable<string[]>;
  /** The same entries as JSONL text, in pieces that are small even when an entry is large. */
  jsonl(session: string): AsyncIterable<string>;
  /** The JSON of one entry. */
  entry(session: string, id: string): Promise<string | undefined>;
  /** Those of the ids for which the session has an entry. */
  storedEntries(session: string, ids: string[]): Promise<string[]>;
  prompt(session: string, id: string): Promise<Prompt>;
  /** In the order of the calls. */
  openCalls(session: string): Promise<OpenCall[]>;
  record(key: RecordKey): Promise<ChatRecord | undefined>;
  /** The newest first, unless the query sets `oldestFirst`. */
  records(query: RecordQuery): Promise<ChatRecord[]>;
  receipt(scope: string, key: string): Promise<Receipt | undefined>;

  close(): Promise<void>;
}

export function notQueued(): PierError {
  return new PierError("not_found", "That prompt is not in the queue. It has run, or was removed.");
}

export class Superseded extends PierError {}

export function superseded(): PierError {
  return new Superseded("unavailable", "The session was deleted, or another process has taken it over.");
}
