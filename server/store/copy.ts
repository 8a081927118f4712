/**
 * Copies a branch into a fork. The fork gets rows of its own, so it outlives its source, and deleting either needs no
 * count of references. Only the words of the search index are shared. The database does the copying, and the entries
 * keep their sequence numbers.
 */

import { type Kysely, type RawBuilder, sql, type Transaction } from "kysely";
import { PierError } from "../../protocol/errors.ts";
import { toData } from "../common/packs/pack.ts";
import { chunksOf } from "./chunks.ts";
import type { DatabaseKind, Dialect } from "./dialect.ts";
import { firstPacks, type PackSize, type Range, readPacks } from "./packs.ts";
import type { Original } from "./store.ts";
import type { Tables } from "./tables.ts";
import type { Stage } from "./write.ts";

type Db = Transaction<Tables>;

/** The packs that one transaction copies. */
const BATCH_SIZE = { count: 500, length: 2 * 1024 * 1024 };

const ENTRY_COLUMNS = ["id", "sequence", "parent", "parent_sequence", "bytes", "node", "value_ids"] as const;

interface Copy {
  source: string;
  fork: string;
  /** The source's items were in the index up to this sequence number when the copy began. */
  indexedTo: number;
}

/** Either consecutive packs that are copied whole, or one pack of which only the entries in `keep` are. */
interface Piece extends Range {
  partial?: { pack: PackSize; keep: Uint8Array };
}

export async function* stagesOfCopy(
  db: Kysely<Tables>,
  { kind, retrying }: Dialect,
  fork: string,
  { source, keep, leaf }: Original,
): AsyncGenerator<Stage> {
  if (leaf === null) return;
  const findSource = db
    .selectFrom("sessions")
    .innerJoin("entries", "entries.session_id", "sessions.id")
    .select(["family", "indexed_to", "sessions.sequence", "entries.sequence as leaf"])
    .where("sessions.id", "=", source)
    .where("entries.id", "=", leaf);
  const row = await retrying(() => findSource.executeTakeFirstOrThrow(sourceDeleted));
  const copy = { source, fork, indexedTo: Math.min(row.indexed_to ?? row.leaf, row.leaf) };

  let reached = 0;
  for (let [after, position] = [0, 0]; after < row.leaf; ) {
    const packs = await retrying(() => firstPacks(db, source, { after, last: row.sequence }, BATCH_SIZE));
    const count = packs.reduce((total, pack) => total + pack.count, 0);
    const pieces = piecesOf(packs, after, keep.subarray(position, position + count));
    yield async (transaction, before) => {
      await holdSource(transaction, kind, source);
      reached = before;
      for (const piece of pieces) reached = await copyPiece(transaction, copy, piece);
      return reached;
    };
    [after, position] = [packs.at(-1)?.sequence ?? row.leaf, position + count];
  }
  // The source has been deleted and imported again since `keep` was worked out.
  if (reached !== row.leaf) throw sourceDeleted();

  yield async (transaction, last) => {
    const columns = { family: row.family ?? source, indexed_to: copy.indexedTo };
    await transaction.updateTable("sessions").set(columns).where("id", "=", fork).execute();
    return last;
  };
}

function piecesOf(packs: PackSize[], start: number, keepAll: Uint8Array): Piece[] {
  const pieces: Piece[] = [];
  let [after, position] = [start, 0];
  for (const pack of packs) {
    const keep = keepAll.subarray(position, position + pack.count);
    const kept = keep.reduce((total, byte) => total + byte, 0);
    const previous = pieces.at(-1);
    const last = pack.sequence;
    if (kept === pack.count && previous?.last === after && !previous.partial) previous.last = last;
    else if (kept === pack.count) pieces.push({ after, last });
    else if (kept > 0) pieces.push({ after, last, partial: { pack, keep } });
    [after, position] = [last, position + pack.count];
  }
  return pieces;
}

/** Keeps the source from being deleted until the transaction ends. */
async function holdSource(db: Db, kind: DatabaseKind, source: string): Promise<void> {
  const row = db.selectFrom("sessions").select("id").where("id", "=", source).where("hidden", "=", 0);
  await (kind === "postgres" ? row.forShare() : row).executeTakeFirstOrThrow(sourceDeleted);
}

/** Returns the sequence number of the last entry that it copied. */
async function copyPiece(db: Db, copy: Copy, { after, last, partial }: Piece): Promise<number> {
  const { source, fork } = copy;
  const inRange = sql`session_id = ${source} and sequence > ${after} and sequence <= ${last}`;
  if (!partial) {
    await copyRows(db, fork, "packs", ["sequence", "count", "length", "data"], inRange);
    await copyEntries(db, copy, inRange);
    return last;
  }

  const entries = (await readPacks(db, source, { after, last })).filter((_, index) => partial.keep[index]);
  const ids = entries.map(([id]) => id);
  await copyEntries(db, copy, sql`${inRange} and id in (${sql.join(ids)})`);
  const newest = db.selectFrom("entries").select("sequence").where("session_id", "=", fork);
  const { sequence } = await newest.orderBy("sequence", "desc").limit(1).executeTakeFirstOrThrow();
  await db
    .insertInto("packs")
    .values({ session_id: fork, sequence, count: entries.length, length: partial.pack.length, data: toData(entries) })
    .execute();
  return sequence;
}

/** Copies the rows of `entries` that meet the condition, with their documents and their large values. */
async function copyEntries(db: Db, { source, fork, indexedTo }: Copy, condition: RawBuilder<unknown>): Promise<void> {
  await copyRows(db, fork, "entries", ENTRY_COLUMNS, condition);
  await sql`
    insert into documents (session_id, id, sequence, time, shared)
    select ${fork}, id, sequence, time, words_row from documents
    where session_id = ${source} and id in (select id from entries where ${condition} and sequence <= ${indexedTo})
  `.execute(db);

  const { rows } = await sql<{ value_ids: string }>`
    select value_ids from entries where ${condition} and value_ids is not null
  `.execute(db);
  const values = rows.flatMap(({ value_ids }) => JSON.parse(value_ids) as string[]);
  for (const ids of chunksOf(values)) {
    const isWanted = sql`session_id = ${source} and id in (${sql.join(ids)})`;
    await copyRows(db, fork, "large_values", ["id", "chunk", "data", "compressed"], isWanted);
  }
}

async function copyRows<Table extends keyof Tables>(
  db: Db,
  fork: string,
  table: Table,
  columns: readonly (keyof Tables[Table] & string)[],
  condition: RawBuilder<unknown>,
): Promise<void> {
  const list = sql.join(columns.map((column) => sql.ref(column)));
  // Entries in different batches can have the same large value.
  await sql`
    insert into ${sql.table(table)} (session_id, ${list})
    select ${fork}, ${list} from ${sql.table(table)} where ${condition} on conflict do nothing
  `.execute(db);
}

function sourceDeleted(): PierError {
  return new PierError("not_found", "The session was deleted while it was being forked.");
}
