/** Writes packs, and finds them again. A pack has the sequence number of its last entry. */

import { type Kysely, type RawBuilder, type Selectable, type SelectQueryBuilder, sql, type Transaction } from "kysely";
import { PierError } from "../../protocol/errors.ts";
import { type BatchSize, inBatches } from "../common/batches.ts";
import { deleted } from "../common/errors.ts";
import { type Pack, type PackedEntry, unpack } from "../common/packs/pack.ts";
import type { Tables } from "./tables.ts";
import { insertValue } from "./values.ts";

type Db = Kysely<Tables>;

/** The sequence numbers above `after`, up to and including `last`. */
export interface Range {
  after: number;
  last: number;
}

type Locked = Pick<Selectable<Tables["sessions"]>, "sequence" | "hidden" | "family" | "indexed_to">;

export type PackSize = Pick<Tables["packs"], "sequence" | "count" | "length">;

/** Numbers the entries from `after` + 1, and returns the last number. */
export async function appendPacks(db: Db, session: string, after: number, packs: Iterable<Pack>): Promise<number> {
  let last = after;
  for (const pack of packs) {
    const sequences = pack.rows.map(() => ++last);
    await insertPack(db, session, pack, sequences);
  }
  return last;
}

/** @param sequences The number of each of the pack's entries. */
export async function insertPack(db: Db, session: string, pack: Pack, sequences: number[]): Promise<void> {
  const { rows, length, data } = pack;
  // PostgreSQL would store another id in the row than the pack has.
  if (rows.some(({ id }) => id.includes("\0"))) throw new PierError("invalid_request", "An entry's id has a NUL.");
  await db
    .insertInto("packs")
    .values({ session_id: session, sequence: Math.max(...sequences), count: rows.length, length, data })
    .execute();
  const numbered = rows.map((row, index) => ({ session_id: session, sequence: sequences[index] as number, ...row }));
  const inPack = new Map(numbered.map(({ id, sequence }) => [id, sequence]));
  const sequenceOf = (id: string | null): number | RawBuilder<number> =>
    id === null ? 0 : (inPack.get(id) ?? storedSequenceOf(session, id));
  await db
    .insertInto("entries")
    .values(numbered.map((row) => ({ ...row, parent_sequence: sequenceOf(row.parent) })))
    .execute();
  for (const value of pack.values) await insertValue(db, session, value);
}

/** The sizes of the first packs in the range: as many as fit in `most`, and at least one if there are any. */
export async function firstPacks(db: Db, session: string, range: Range, most: BatchSize): Promise<PackSize[]> {
  const sizes = await packSizes(db, session, range, most.count);
  const [first = []] = inBatches(sizes, ({ length }) => length, most);
  return first;
}

export function packSizes(db: Db, session: string, range: Range, limit: number): Promise<PackSize[]> {
  return packsIn(db, session, range).select(["sequence", "count", "length"]).limit(limit).execute();
}

export async function readPacks(db: Db, session: string, range: Range): Promise<PackedEntry[]> {
  return (await readCompressed(db, session, range)).flatMap(unpack);
}

export async function readCompressed(db: Db, session: string, range: Range): Promise<Uint8Array[]> {
  const packs = await packsIn(db, session, range).select("data").execute();
  return packs.map(({ data }) => data);
}

/** Reads the entries in the order given. Throws if the session has been deleted since they were found. */
export async function readFromPacks(
  db: Db,
  session: string,
  wanted: { id: string; pack: number }[],
): Promise<PackedEntry[]> {
  if (wanted.length === 0) return [];
  const packs = await db
    .selectFrom("packs")
    .select("data")
    .where("session_id", "=", session)
    .where("sequence", "in", [...new Set(wanted.map(({ pack }) => pack))])
    .execute();
  const byId = new Map(packs.flatMap(({ data }) => unpack(data)).map((entry) => [entry[0], entry]));
  return wanted.map(({ id }) => {
    const entry = byId.get(id);
    if (!entry) throw deleted();
    return entry;
  });
}

/** The SQL for the number of the pack that holds the entry whose number is in the column `sequence`. */
export function packOf(session: string | RawBuilder<unknown>, sequence: string): RawBuilder<number> {
  return sql`(select min(sequence) from packs where session_id = ${session} and sequence >= ${sql.ref(sequence)})`;
}

/** Keeps other processes from changing the session until the transaction ends, and returns its row. */
export function lockSession(db: Transaction<Tables>, session: string): Promise<Locked | undefined> {
  return db
    .updateTable("sessions")
    .set(({ ref }) => ({ staged: ref("staged") }))
    .where("id", "=", session)
    .returning(["sequence", "hidden", "family", "indexed_to"])
    .executeTakeFirst();
}

function storedSequenceOf(session: string, id: string): RawBuilder<number> {
  return sql`coalesce((select sequence from entries where session_id = ${session} and id = ${id}), 0)`;
}

function packsIn(db: Db, session: string, { after, last }: Range): SelectQueryBuilder<Tables, "packs", object> {
  return db
    .selectFrom("packs")
    .where("session_id", "=", session)
    .where("sequence", ">", after)
    .where("sequence", "<=", last)
    .orderBy("sequence");
}
