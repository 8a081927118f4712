/** What differs between the databases. The rest of the queries are written once. */

import type { Kysely, Transaction } from "kysely";
import type { Match, Query } from "./store.ts";
import type { Tables } from "./tables.ts";

export type DatabaseKind = "sqlite" | "postgres";

/** The session, and the epoch under which it is written. */
export interface Claim {
  session: string;
  epoch: number;
}

export type Work = (transaction: Transaction<Tables>) => Promise<void>;

/** Does a session's work atomically, and resolves when the work is durable. */
export type Transact = (work: Work, claim: Claim) => Promise<void>;

export interface TextIndex {
  /** What the `words` table is to hold for a document. `words` is what `toWords` gives. */
  entry(scopes: string[], words: string): Omit<Tables["words"], "rowid">;
  search(db: Kysely<Tables>, query: Query): Promise<Match[]>;
}

export interface Dialect {
  kind: DatabaseKind;
  transact: Transact;
  index: TextIndex;
  /** Runs several reads on one state of the database. */
  consistently<Value>(read: (db: Kysely<Tables>) => Promise<Value>): Promise<Value>;
  /** Tries again while the database is out of reach, as `transact` does. The work must be safe to repeat. */
  retrying<Value>(work: () => Promise<Value>): Promise<Value>;
  /** How long another process may still be working on a half-made session. After that, it counts as abandoned. */
  abandonedAfterMs: number;
}
