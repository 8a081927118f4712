/**
 * Brings the search index up to date after a long write, which would take several times as long if it indexed its own
 * items. Any number of processes can do this at once.
 */

import type { Kysely, Selectable, Transaction } from "kysely";
import type { Item } from "../../protocol/items.ts";
import { inBatches } from "../common/batches.ts";
import { itemIn, type PackedEntry } from "../common/packs/pack.ts";
import type { TextIndex } from "./dialect.ts";
import { itemsOf } from "./items.ts";
import { packOf, readFromPacks } from "./packs.ts";
import { indexItems, isSearched } from "./search.ts";
import type { Place } from "./store.ts";
import type { Tables } from "./tables.ts";

/** The items that one transaction indexes. */
const STEP_SIZE = { count: 200, length: 192 * 1024 };

/** What an item with large values is taken to hold, since its row does not say. */
const LONG_ITEM_BYTES = 64 * 1024;

/** Of the sessions whose index is behind, the one that was used longest ago. The index then stays in order of time. */
export async function nextToIndex(db: Kysely<Tables>, place: Place): Promise<string | undefined> {
  const row = await db
    .selectFrom("sessions")
    .select("id")
    .where("indexed_to", "is not", null)
    .where(isSearched(place))
    .orderBy("updated_at")
    .limit(1)
    .executeTakeFirst();
  return row?.id;
}

/** Indexes the next few items of a session. Returns true if the session has more. */
export async function indexSome(db: Transaction<Tables>, index: TextIndex, session: string): Promise<boolean> {
  // This changes nothing, but locks the row. So no other process indexes the same items, or adds any meanwhile.
  const row = await db
    .updateTable("sessions")
    .set(({ ref }) => ({ indexed_to: ref("indexed_to") }))
    .where("id", "=", session)
    .where("hidden", "=", 0)
    .returning(["indexed_to", "sequence", "family"])
    .executeTakeFirst();
  if (!row || row.indexed_to === null) return false;

  const waiting = await itemsOf(db, session)
    .select(["id", "sequence", "bytes", "value_ids", packOf(session, "entries.sequence").as("pack")])
    .where("sequence", ">", row.indexed_to)
    .where("sequence", "<=", row.sequence)
    .orderBy("sequence")
    .limit(STEP_SIZE.count + 1)
    .execute();
  const [batch = []] = inBatches(waiting, costOf, STEP_SIZE);
  const entries = await readFromPacks(db, session, batch);
  const items = batch.map(({ sequence }, at) => ({ sequence, item: itemIn(entries[at] as PackedEntry) as Item }));
  await indexItems(db, { session, family: row.family, index }, items);

  const hasMore = batch.length < waiting.length;
  const indexed_to = hasMore ? batch.at(-1)?.sequence : null;
  await db.updateTable("sessions").set({ indexed_to }).where("id", "=", session).execute();
  return hasMore;
}

function costOf({ bytes, value_ids }: Pick<Selectable<Tables["entries"]>, "bytes" | "value_ids">): number {
  return value_ids === null ? (bytes ?? 0) : LONG_ITEM_BYTES;
}
