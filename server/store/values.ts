/** Writes and reads a session's large values. */

import type { Kysely } from "kysely";
import { LIMITS } from "../../protocol/limits.ts";
import { decompress, type PackedValue } from "../common/packs/values.ts";
import type { Tables } from "./tables.ts";

type Db = Kysely<Tables>;

export async function insertValue(db: Db, session: string, { id, chunks }: PackedValue): Promise<void> {
  for (const [chunk, data] of chunks.entries()) {
    await db
      .insertInto("large_values")
      .values({ session_id: session, id, chunk, data, compressed: 1 })
      // An id is a hash of the content, so an existing row has the same data.
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }
}

/** The rest of the chunk that holds `offset`. Undefined if there is no such value or offset. */
export async function readChunk(db: Db, session: string, id: string, offset: number): Promise<Uint8Array | undefined> {
  const row = await db
    .selectFrom("large_values")
    .select(["data", "compressed"])
    .where("session_id", "=", session)
    .where("id", "=", id)
    .where("chunk", "=", Math.floor(offset / LIMITS.chunkBytes))
    .executeTakeFirst();
  if (!row) return undefined;
  const data = row.compressed ? decompress(row.data) : row.data;
  const start = offset % LIMITS.chunkBytes;
  return start <= data.length ? data.subarray(start) : undefined;
}

/** Reads the chunks that hold the first `limit` bytes of a value. A value that is missing reads as empty. */
export async function readValue(db: Db, session: string, id: string, limit: number): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  for (let offset = 0; offset < limit; offset += LIMITS.chunkBytes) {
    const chunk = await readChunk(db, session, id, offset);
    if (!chunk) break;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
