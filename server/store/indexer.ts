/**
 * Brings the search index up to date after a long write, which would take several times as long if it indexed its own
 * items. Any number of processes can do this at once.
 */

import { type Kysely, sql, type Transaction } from "kysely";
import { itemIn } from "../common/packs/pack.ts";
import type { TextIndex } from "./dialect.ts";
import { itemsOf } from "./items.ts";
import { firstPacks, lockSession, type Range, readPacks } from "./packs.ts";
import { indexItems, isSearched, type NumberedItem } from "./search.ts";
import type { Place } from "./store.ts";
import type { Tables } from "./tables.ts";

/** The packs that one transaction indexes. */
const STEP_SIZE = { count: 200, length: 192_000 };

/** Of the sessions whose index is behind, the one that was used longest ago. The index then stays in order of time. */
export async function nextToIndex(
  db: Kysely<Tables>,
  place: Place,
  except: string[] = [],
): Promise<string | undefined> {
  const isInPlace = sql<boolean>`exists (select 1 from sessions where sessions.id = behind.id and ${isSearched(place)})`;
  const row = await db
    .selectFrom("sessions as behind")
    .select("id")
    .where("indexed_to", "is not", null)
    // In a query of its own, since SQLite would otherwise start from all the sessions that are in the place.
    .where(isInPlace)
    .$if(except.length > 0, (query) => query.where("id", "not in", except))
    .orderBy("updated_at")
    // With a parameter as its limit, SQLite would plan the query again at every search.
    .limit(sql.lit(1))
    .executeTakeFirst();
  return row?.id;
}

/** Indexes the next few items of a session. Returns true if the session may have more. */
export async function indexSome(db: Transaction<Tables>, index: TextIndex, session: string): Promise<boolean> {
  const row = await lockSession(db, session);
  if (!row || row.hidden || row.indexed_to === null) return false;

  const after = row.indexed_to;
  const packs = await firstPacks(db, session, { after, last: row.sequence }, STEP_SIZE);
  const last = packs.at(-1)?.sequence ?? row.sequence;
  await indexItems(db, { session, family: row.family, index }, await itemsIn(db, session, { after, last }));

  const hasMore = last < row.sequence;
  await db
    .updateTable("sessions")
    .set({ indexed_to: hasMore ? last : null })
    .where("id", "=", session)
    .execute();
  return hasMore;
}

async function itemsIn(db: Kysely<Tables>, session: string, range: Range): Promise<NumberedItem[]> {
  const rows = await itemsOf(db, session)
    .select(["id", "sequence"])
    .where("sequence", ">", range.after)
    .where("sequence", "<=", range.last)
    .execute();
  const sequences = new Map(rows.map(({ id, sequence }) => [id, sequence]));
  // In a fork, the first pack may begin before the range.
  return (await readPacks(db, session, range)).flatMap((entry) => {
    const [sequence, item] = [sequences.get(entry[0]), itemIn(entry)];
    return item && sequence !== undefined ? { item, sequence } : [];
  });
}
