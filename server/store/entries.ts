/** Reads a session's entries: by id, or all in the order of appending, a little at a time. */

import { type Kysely, type SelectQueryBuilder, sql } from "kysely";
import { inBatches } from "../common/batches.ts";
import { deleted } from "../common/errors.ts";
import { jsonOf, piecesOf, type ReadChunk } from "../common/packs/entry-json.ts";
import { unpack } from "../common/packs/pack.ts";
import { type PackSize, packOf, packSizes, readCompressed, readFromPacks } from "./packs.ts";
import type { Tables } from "./tables.ts";
import { readChunk } from "./values.ts";

type Db = Kysely<Tables>;

/** For an export, whose reader may be slow, and keeps its batch in memory meanwhile. */
const SMALL_BATCH = { count: 200, length: 256 * 1024 };
/** For any other reader. A worker pays a round trip for each batch, and takes about 10 ms to parse one. */
const LARGE_BATCH = { count: 200, length: 1024 * 1024 };

/** The least that a piece of JSONL holds. A run stores a small pack for each commit, and each piece costs a write. */
const PIECE_LENGTH = 16 * 1024;

/** Decompresses one pack at a time, since a reader that is slow keeps whatever has been decompressed in memory. */
export async function* readJsonl(db: Db, session: string): AsyncGenerator<string> {
  let text = "";
  for await (const packs of readAllPacks(db, session, SMALL_BATCH)) {
    for (const pack of packs) {
      text = yield* appendLines(db, session, pack, text);
      if (text.length < PIECE_LENGTH) continue;
      yield text;
      text = "";
    }
  }
  if (text !== "") yield text;
}

/** Returns `start` with the pack's lines added. Whenever that would be too long, it yields what it has so far. */
async function* appendLines(db: Db, session: string, pack: Uint8Array, start: string): AsyncGenerator<string, string> {
  let text = start;
  for (const [, , parts] of unpack(pack)) {
    for await (const piece of piecesOf(parts, chunkReader(db, session))) {
      if (text.length + piece.length >= SMALL_BATCH.length) {
        yield text;
        text = "";
      }
      text += piece;
    }
    text += "\n";
  }
  return text;
}

export async function readEntry(db: Db, session: string, id: string): Promise<string | undefined> {
  const pack = packOf(session, "entries.sequence").as("pack");
  const [entry] = await readFromPacks(db, session, await byIds(db, session, [id]).select(["id", pack]).execute());
  return entry && jsonOf(entry[2], chunkReader(db, session));
}

export async function findEntries(db: Db, session: string, ids: string[]): Promise<string[]> {
  const rows = ids.length > 0 ? await byIds(db, session, ids).select("id").execute() : [];
  return rows.map(({ id }) => id);
}

/** Leaves out the rows that an unfinished write has staged. */
function byIds(db: Db, session: string, ids: string[]): SelectQueryBuilder<Tables, "entries", object> {
  const last = db.selectFrom("sessions").select("sessions.sequence").where("sessions.id", "=", session);
  return (
    db
      .selectFrom("entries")
      .where("session_id", "=", session)
      .where("id", "in", ids)
      // An expression has no index, so SQLite finds the rows by their ids and not by their numbers.
      .where(sql<number>`sequence + 0`, "<=", last)
  );
}

function chunkReader(db: Db, session: string): ReadChunk {
  return (value, offset) => readChunk(db, session, value, offset);
}

export async function* readAllPacks(db: Db, session: string, most = LARGE_BATCH): AsyncGenerator<Uint8Array[]> {
  const end = await lastSequence(db, session);
  for (let after = 0; ; ) {
    // One query finds the sizes for many batches.
    const sizes = await packSizes(db, session, { after, last: end }, most.count);
    if (sizes.length === 0) break;
    for (const batch of inBatches(sizes, ({ length }) => length, most)) {
      const { sequence: last } = batch.at(-1) as PackSize;
      const packs = await readCompressed(db, session, { after, last });
      // Throws if the session was deleted meanwhile, so that a reader never takes the remaining rows for all of them.
      await lastSequence(db, session);
      yield packs;
      after = last;
    }
  }
  await lastSequence(db, session);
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
