/** Long writes and deletions, done in short transactions so that other sessions go on in between. */

import type { Kysely, SelectQueryBuilder } from "kysely";
import { inBatches } from "../common/batches.ts";
import { nextTurn } from "../common/clock.ts";
import { type Pack, toPacks } from "../common/packs/pack.ts";
import type { Write } from "../common/state.ts";
import type { Claim, Dialect, Work } from "./dialect.ts";
import { appendPacks } from "./packs.ts";
import type { Tables } from "./tables.ts";
import { applyStage, applyWrite, type Stage } from "./write.ts";

/** The packs that one transaction stores and indexes. */
const WRITE_SIZE = { count: 10, length: 128 * 1024 };

/** The tables that hold most of a session, each with a column by which to choose a batch of its rows, and how many. */
const LARGE_TABLES = [
  ["entries", "sequence", 1000],
  ["packs", "sequence", 100],
  ["old_entries", "sequence", 100],
  ["old_items", "sequence", 100],
  ["documents", "id", 1000],
  ["large_values", "id", 100],
  ["records", "id", 100],
] as const;

interface Beginning {
  /** Runs at the start of the first transaction. */
  prepare?: Work;
  /** Store the entries that come before the write's own. */
  stages?: AsyncIterable<Stage> | Iterable<Stage>;
}

/**
 * Stores a write of any size. Every batch of entries but the last is staged, and the last transaction makes the whole
 * write visible. Resolves with true if any were staged, in which case they have yet to be indexed.
 */
export async function writeInBatches(
  { transact, index }: Dialect,
  claim: Claim,
  write: Write,
  { prepare, stages = [] }: Beginning = {},
): Promise<boolean> {
  let staged = 0;
  async function inTransaction(work: Work): Promise<void> {
    await transact(async (transaction) => {
      await prepare?.(transaction);
      await work(transaction);
    }, claim);
    prepare = undefined;
  }
  async function runStage(stage: Stage): Promise<void> {
    // A transaction may be tried again, and each attempt has to start from the same place.
    const before = staged;
    await inTransaction(async (transaction) => {
      staged = await applyStage(transaction, claim, stage, before);
    });
    await nextTurn();
  }

  for await (const stage of stages) await runStage(stage);
  let last: Pack[] = [];
  for (const batch of inBatches(toPacks(write.entries ?? []), ({ length }) => length, WRITE_SIZE)) {
    const packs = last;
    if (packs.length > 0) await runStage((db, after) => appendPacks(db, claim.session, after, packs));
    last = batch;
  }
  await inTransaction((transaction) => applyWrite(transaction, { ...claim, index }, write, last, staged));
  return staged > 0;
}

export async function* stagesOfPacks(session: string, batches: AsyncIterable<Pack[]>): AsyncGenerator<Stage> {
  for await (const packs of batches) yield (db, after) => appendPacks(db, session, after, packs);
}

/** Removes a hidden session's rows. Returns an epoch that is higher than any under which those rows were written. */
export async function purge(db: Kysely<Tables>, session: string): Promise<number> {
  if (!(await isHidden(db, session))) return 0;
  // Another process may still be staging these rows. Raising the epoch stops it from making a partial session visible.
  const found = await db
    .updateTable("sessions")
    .set((column) => ({ epoch: column("epoch", "+", 1) }))
    .where("id", "=", session)
    .where("hidden", "=", 1)
    .returning("epoch")
    .executeTakeFirst();
  if (!found) return 0;
  // The session may be imported afresh while its old rows are still being removed.
  const hidden = selectHidden(db, session).where("epoch", "=", found.epoch);

  for (const [table, key, rows] of LARGE_TABLES) {
    const some = db.selectFrom(table).select(key).where("session_id", "=", session).limit(rows);
    const deletion = db.deleteFrom(table).where("session_id", "=", hidden).where(key, "in", some);
    while ((await deletion.executeTakeFirst()).numDeletedRows >= rows) await nextTurn();
  }
  await db.deleteFrom("sessions").where("id", "=", hidden).execute();
  return found.epoch + 1;
}

export async function isHidden(db: Kysely<Tables>, session: string): Promise<boolean> {
  return (await selectHidden(db, session).executeTakeFirst()) !== undefined;
}

function selectHidden(db: Kysely<Tables>, session: string): SelectQueryBuilder<Tables, "sessions", { id: string }> {
  return db.selectFrom("sessions").select("id").where("id", "=", session).where("hidden", "=", 1);
}
