/** Long writes and deletions, done in short transactions so that other sessions go on in between. */

import type { Kysely, SelectQueryBuilder, Transaction } from "kysely";
import { nextTurn } from "../common/clock.ts";
import type { NewEntry } from "../common/entries.ts";
import type { Write } from "../common/state.ts";
import type { Claim, Dialect } from "./dialect.ts";
import type { Tables } from "./tables.ts";
import { applyWrite, stageEntries } from "./write.ts";

const BATCH_ROWS = 100;
const BATCH_BYTES = 128 * 1024;

/**
 * Stores a write of any size. Every batch of entries but the last is staged, and the last transaction makes the whole
 * write visible.
 *
 * @param prepare Runs at the start of the first transaction.
 */
export async function writeInBatches(
  { transact, index: textIndex }: Dialect,
  claim: Claim,
  write: Write,
  prepare?: (transaction: Transaction<Tables>) => Promise<unknown>,
): Promise<void> {
  const batches = inBatches(write.entries ?? []);
  const target = { ...claim, index: textIndex };
  let staged = 0;
  for (const [index, entries] of batches.entries()) {
    if (index > 0) await nextTurn();
    await transact(async (transaction) => {
      if (index === 0) await prepare?.(transaction);
      if (index < batches.length - 1) await stageEntries(transaction, target, entries, staged);
      else await applyWrite(transaction, target, { ...write, entries }, staged);
    }, claim);
    staged += entries.length;
  }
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

  for (const table of ["entries", "items", "documents", "large_values", "records"] as const) {
    const some = db.selectFrom(table).select("id").where("session_id", "=", session).limit(BATCH_ROWS);
    const deletion = db.deleteFrom(table).where("session_id", "=", hidden).where("id", "in", some);
    while ((await deletion.executeTakeFirst()).numDeletedRows >= BATCH_ROWS) await nextTurn();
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

/** Always returns at least one batch, which may be empty. */
function inBatches(entries: NewEntry[]): NewEntry[][] {
  let batch: NewEntry[] = [];
  const batches = [batch];
  let bytes = 0;
  for (const entry of entries) {
    if (batch.length >= BATCH_ROWS || bytes >= BATCH_BYTES) {
      batch = [];
      batches.push(batch);
      bytes = 0;
    }
    batch.push(entry);
    bytes += entry.json.length;
  }
  return batches;
}
