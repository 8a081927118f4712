/** The tables as the latest migration leaves them. Text from users and tools is kept in JSON or CBOR, never bare. */

import type { Generated, GeneratedAlways } from "kysely";
import type { GuestRole } from "../../protocol/people.ts";
import type { EntryRow } from "../common/packs/pack.ts";

export interface Tables {
  schema_version: { version: number };
  sessions: {
    id: string;
    cwd: string;
    header: string;
    epoch: number;
    /** A `SessionState` as JSON. */
    state: string;
    /** 1 while `hasWork` is true of the state. */
    running: number;
    archived: number;
    /** The last number given to an entry or a queued prompt of this session. */
    sequence: number;
    /** How far past `sequence` a long write has stored entries so far. Readers see them only once the write ends. */
    staged: number;
    /** 1 while the session is being made or deleted in several transactions. */
    hidden: number;
    created_at: number;
    updated_at: number;
    alive_at: number;
    /** From the state's `interruption`. */
    interrupted_at: number | null;
    /** The account that owns the session, or "" for the owner token. */
    user_id: Generated<string>;
    /** The first `user_id`. That account's limits hold for the session even after the person has been removed. */
    made_for: Generated<string>;
    /** The role with which the session is shared with everybody who has an account. */
    team_role: Generated<GuestRole | null>;
    /** The place in a workspace that a sandbox or a worktree stands for. Null means `cwd`. */
    project: Generated<string | null>;
    /** For a fork, the session at the start of its line of forks. All of them are indexed under that id. */
    family: Generated<string | null>;
    /** Items after this sequence number have yet to be indexed. Null if there are none. */
    indexed_to: Generated<number | null>;
    /** In PostgreSQL only: the node that took the session. That node is the owner for as long as its lease lasts. */
    owner: Generated<string | null>;
    /**
     * In PostgreSQL only: the id of the last transaction. It shows whether a write with a lost answer was committed.
     */
    last_write: Generated<string | null>;
  };
  /** `sequence` is that of the pack's last entry, and `count` says how many it has. For `length`, see `Pack`. */
  packs: { session_id: string; sequence: number; count: number; length: number; data: Uint8Array };
  entries: EntryRow & {
    session_id: string;
    sequence: number;
    /**
     * The sequence number of the item's parent, or 0 for a root. Children are found by it, since ids are random: with an
     * index of ids, a long write would change a different page of the index for every row.
     */
    parent_sequence: number;
  };
  /** The entries and items of the first release that have not been moved into packs yet. */
  old_entries: { session_id: string; sequence: number; id: string; json: string };
  old_items: { session_id: string; sequence: number; id: string; node: string; cbor: Uint8Array };
  /** What a search can find: an item, or the session's name, which has the `id` "". */
  documents: {
    number: Generated<number>;
    session_id: string;
    id: string;
    sequence: number;
    /** The item's time. Null for a name, and for an item that was indexed before schema 11. */
    time: number | null;
    /** For a fork's copy of a document, the original's `words_row`. */
    shared: number | null;
    /** The row of `words` that belongs to the document: `shared`, or else `number`. */
    words_row: GeneratedAlways<number>;
  };
  /** A trigger deletes a row with the last document that has it. */
  words: { rowid: number; scope: string; text: string };
  /** `user_id` is the account that made the link. */
  links: { session_id: string; id: string; json: string; expires_at: number | null; user_id: string | null };
  link_tokens: { hash: string; link_id: string };
  /** Values are cut into chunks, so that reading a chunk costs the same in a value of any size. */
  large_values: { session_id: string; id: string; chunk: number; data: Uint8Array; compressed: number };
  queue: {
    session_id: string;
    id: string;
    sequence: number;
    started: number;
    /** The mode, the preview and the number of images, as JSON. */
    summary: string;
    /** A `Prompt` as CBOR. */
    prompt: Uint8Array;
  };
  open_calls: { session_id: string; id: string; position: number; json: string };
  records: { session_id: string; kind: string; id: string; sequence: number; tag: string; json: string };
  /**
   * An `issuer` is the fingerprint of an owner token, and the row counts only while that token is the owner's. Or it
   * names an account; see `issuerFor`.
   */
  devices: {
    id: string;
    hash: string;
    issuer: string;
    name: string;
    created_at: number;
    used_at: number;
    /** For a named token: its expiry and its workspace, as JSON. */
    token_limits: Generated<string | null>;
  };
  /** `device_id` is the device that made the pairing link, if a device did. */
  pairings: { hash: string; issuer: string; device_id: string | null; expires_at: number };
  /** Web Push. A guest's subscription has a link, and any other has an issuer and perhaps a device. */
  subscriptions: {
    id: string;
    issuer: string | null;
    device_id: string | null;
    link_id: string | null;
    renewed_at: number;
    json: string;
  };
  /** A removed person's row stays, for their name in the usage, and so that they cannot sign on again. */
  users: {
    id: string;
    name: string;
    /** The name as it is compared. Null for a removed person, and for a user of a program that embeds Pier. */
    name_key: string | null;
    email: string | null;
    /** Who the person is to the provider of single sign-on, or to the embedding program. */
    subject: string | null;
    removed: number;
    revision: number;
    created_at: number;
    /** `Rights` as JSON. */
    rights: string;
  };
  /** The domains whose people may sign on, each with their rights as JSON. */
  domains: { domain: string; rights: string };
  shares: { session_id: string; user_id: string; role: GuestRole };
  /** It names no session, so deleting one takes nothing off a budget. */
  usage: {
    user_id: string;
    day: string;
    model: string;
    input: number;
    output: number;
    cache_read: number;
    cache_write: number;
    cost: number;
  };
  audit: { id: string; time: number; json: string };
  /** Keys that the server made for itself. */
  secrets: { name: string; value: string };
  /** The workspaces that the owner added while a server ran. */
  workspaces: { path: string };
  /** `nodes` and `settings` exist only in PostgreSQL. All nodes share the settings. */
  nodes: { id: string; lease_ends: Date };
  settings: { name: string; value: string };
  receipts: { scope: string; key: string; digest: string; outcome: string };
}
