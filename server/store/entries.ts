/** Reads a session's entries: by id, or all in the order of appending, a little at a time. */

import { type Kysely, type SelectQueryBuilder, sql } from "kysely";
import { PierError } from "../../protocol/errors.ts";
import type { Tables } from "./tables.ts";

type Db = Kysely<Tables>;

const BATCH_ENTRIES = 200;
const BATCH_BYTES = 256 * 1024;
/** The database reads the whole of a long entry for each part, so an entry is split into at most this many parts. */
const PARTS_PER_ENTRY = 16;

/** Consecutive entries. A batch is larger than `BATCH_BYTES` only if it holds a single entry. */
interface Batch {
  rows: SelectQueryBuilder<Tables, "entries", object>;
  bytes: number;
}

export async function* readEntries(db: Db, session: string): AsyncGenerator<string[]> {
  for await (const { rows } of batchesOf(db, session)) {
    const batch = await rows.select("json").execute();
    yield batch.map(({ json }) => json);
  }
}

export async function* readJsonl(db: Db, session: string): AsyncGenerator<string> {
  for await (const { rows, bytes } of batchesOf(db, session)) {
    if (bytes <= BATCH_BYTES) {
      yield (await rows.select("json").execute()).map(({ json }) => `${json}\n`).join("");
      continue;
    }
    // `substr` counts characters. There are no more characters than bytes, so the loop covers the whole entry.
    const length = Math.max(BATCH_BYTES, Math.ceil(bytes / PARTS_PER_ENTRY));
    for (let start = 1; start <= bytes; start += length) {
      const part = sql<string>`substr(json, cast(${start} as integer), cast(${length} as integer))`.as("text");
      const { text } = await rows.select(part).executeTakeFirstOrThrow(deleted);
      if (text === "") break;
      yield text;
    }
    yield "\n";
  }
}

export async function readEntry(db: Db, session: string, id: string): Promise<string | undefined> {
  return (await byIds(db, session, [id]).select("json").executeTakeFirst())?.json;
}

export async function findEntries(db: Db, session: string, ids: string[]): Promise<string[]> {
  const rows = ids.length > 0 ? await byIds(db, session, ids).select("id").execute() : [];
  return rows.map(({ id }) => id);
}

/** Leaves out the rows that an unfinished write has staged. */
function byIds(db: Db, session: string, ids: string[]): Batch["rows"] {
  const last = db.selectFrom("sessions").select("sessions.sequence").where("sessions.id", "=", session);
  return db
    .selectFrom("entries")
    .where("session_id", "=", session)
    .where("id", "in", ids)
    .where("sequence", "<=", last);
}

async function* batchesOf(db: Db, session: string): AsyncGenerator<Batch> {
  const end = await lastSequence(db, session);
  const inOrder = db.selectFrom("entries").where("session_id", "=", session).orderBy("sequence");
  for (let after = 0; ; ) {
    const rest = inOrder.where("sequence", ">", after);
    const sizes = await rest
      .select(["sequence", sql<number>`octet_length(json)`.as("bytes")])
      .where("sequence", "<=", end)
      .limit(BATCH_ENTRIES)
      .execute();
    // Throws if the session was deleted meanwhile, so that a reader never mistakes the remaining rows for all of them.
    await lastSequence(db, session);
    if (sizes.length === 0) return;

    let bytes = 0;
    for (const size of sizes) {
      if (bytes > 0 && bytes + size.bytes > BATCH_BYTES) break;
      bytes += size.bytes;
      after = size.sequence;
    }
    yield { rows: rest.where("sequence", "<=", after), bytes };
  }
}

async function lastSequence(db: Db, session: string): Promise<number> {
  const { sequence } = await db
    .selectFrom("sessions")
    .select("sequence")
    .where("id", "=", session)
    .where("hidden", "=", 0)
    .executeTakeFirstOrThrow(deleted);
  return sequence;
}

function deleted(): PierError {
  return new PierError("not_found", "The session was deleted.");
}
