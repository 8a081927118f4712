/** The tables as the latest migration leaves them. Text from users and tools is kept in JSON or CBOR, never bare. */

import type { Generated } from "kysely";

export interface Tables {
  schema_version: { version: number };
  sessions: {
    id: string;
    cwd: string;
    header: string;
    epoch: number;
    /** A `SessionState` as JSON. */
    state: string;
    /** 1 while the state `hasWork`. */
    running: number;
    archived: number;
    /** The last number given to an entry or a queued prompt of this session. */
    sequence: number;
    /** How many entries past `sequence` a long write has put in place. They count only once it ends. */
    staged: number;
    /** 1 while the session is being made or deleted in several transactions. */
    hidden: number;
    created_at: number;
    updated_at: number;
    alive_at: number;
    /** From the state's `interruption`. */
    interrupted_at: number | null;
    /** In PostgreSQL only: the node that took it, which owns it while its lease lasts. */
    owner: Generated<string | null>;
    /** In PostgreSQL only: names the last transaction, so that one whose answer was lost can be told from one that failed. */
    last_write: Generated<string | null>;
  };
  entries: { session_id: string; sequence: number; id: string; json: string };
  items: {
    session_id: string;
    id: string;
    sequence: number;
    parent: string | null;
    bytes: number;
    /** A `TreeNode` as JSON. */
    node: string;
    cbor: Uint8Array;
  };
  /** What can be found by searching: an item, or with the `id` "" the session's name. */
  documents: { number: Generated<number>; session_id: string; id: string; sequence: number };
  /** The words of each document, under its number. */
  words: { rowid: number; scope: string; text: string };
  links: { session_id: string; id: string; json: string; expires_at: number | null };
  link_tokens: { hash: string; link_id: string };
  /** Cut into chunks, so that reading one costs the same in a value of any size. */
  large_values: { session_id: string; id: string; chunk: number; data: Uint8Array };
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
  /** In PostgreSQL only, as are the settings that its nodes share. */
  nodes: { id: string; lease_ends: Date };
  settings: { name: string; value: string };
  receipts: { scope: string; key: string; digest: string; outcome: string };
}
