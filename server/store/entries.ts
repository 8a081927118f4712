/** Reads a session's entries: by id, or all in the order of appending, a little at a time. */

import { StringDecoder } from "node:string_decoder";
import { type Kysely, type SelectQueryBuilder, sql } from "kysely";
import { LIMITS } from "../../protocol/limits.ts";
import { decodeText } from "../../protocol/text.ts";
import { unpack } from "../common/packs/pack.ts";
import type { Part } from "../common/packs/parts.ts";
import { deleted, firstPacks, packOf, readCompressed, readFromPacks } from "./packs.ts";
import type { Tables } from "./tables.ts";
import { readChunk } from "./values.ts";

type Db = Kysely<Tables>;

const BATCH_SIZE = { count: 200, length: 256 * 1024 };

/** The least that a piece of JSONL holds. A run stores a small pack for each commit, and each piece costs a write. */
const PIECE_LENGTH = 16 * 1024;

export async function* readEntries(db: Db, session: string): AsyncGenerator<string[]> {
  for await (const packs of batchesOf(db, session)) {
    const batch: string[] = [];
    for (const [, , parts] of packs.flatMap(unpack)) batch.push(await jsonOf(db, session, parts));
    yield batch;
  }
}

/** Decompresses one pack at a time, since a reader that is slow keeps whatever has been decompressed in memory. */
export async function* readJsonl(db: Db, session: string): AsyncGenerator<string> {
  let text = "";
  for await (const packs of batchesOf(db, session)) {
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
    for await (const piece of piecesOf(db, session, parts)) {
      if (text.length + piece.length >= BATCH_SIZE.length) {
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
  return entry && jsonOf(db, session, entry[2]);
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

async function jsonOf(db: Db, session: string, parts: Part[]): Promise<string> {
  const [first] = parts;
  // Nearly every entry has this form, which needs no generator.
  if (parts.length === 1 && first instanceof Uint8Array) return decodeText(first);
  const pieces: string[] = [];
  for await (const piece of piecesOf(db, session, parts)) pieces.push(piece);
  return pieces.join("");
}

async function* piecesOf(db: Db, session: string, parts: Part[]): AsyncGenerator<string> {
  for (const part of parts) {
    if (part instanceof Uint8Array) {
      yield decodeText(part);
      continue;
    }
    // A chunk can end in the middle of a character, or of a group of base64.
    const decoder = new StringDecoder(part.encoding);
    for (let offset = 0; offset % LIMITS.chunkBytes === 0; ) {
      const chunk = await readChunk(db, session, part.value, offset);
      if (!chunk) throw deleted();
      if (chunk.length === 0) break;
      yield decoder.write(chunk);
      offset += chunk.length;
    }
    yield decoder.end();
  }
}

async function* batchesOf(db: Db, session: string): AsyncGenerator<Uint8Array[]> {
  const end = await lastSequence(db, session);
  for (let after = 0; ; ) {
    const last = (await firstPacks(db, session, { after, last: end }, BATCH_SIZE)).at(-1)?.sequence;
    const packs = last === undefined ? [] : await readCompressed(db, session, { after, last });
    // Throws if the session was deleted meanwhile, so that a reader never mistakes the remaining rows for all of them.
    await lastSequence(db, session);
    if (last === undefined) return;
    yield packs;
    after = last;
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
