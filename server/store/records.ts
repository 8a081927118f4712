/**
 * Records that are kept beside a session: its extensions' panel, and a chat's messages, replies, notes and audit log.
 */

import type { Kysely } from "kysely";
import type { ChatRecord, RecordChanges, RecordKey } from "../common/state.ts";
import type { Tables } from "./tables.ts";

export interface RecordQuery {
  kind: string;
  session?: string | undefined;
  tag?: string | undefined;
  /** Bounds of `sequence`, both exclusive. */
  after?: number | undefined;
  before?: number | undefined;
  oldestFirst?: boolean;
  limit: number;
}

export async function readRecord(
  db: Kysely<Tables>,
  { session, kind, id }: RecordKey,
): Promise<ChatRecord | undefined> {
  const row = await db
    .selectFrom("records")
    .selectAll()
    .where("session_id", "=", session)
    .where("kind", "=", kind)
    .where("id", "=", id)
    .executeTakeFirst();
  return row && toRecord(row);
}

export async function findRecords(db: Kysely<Tables>, wanted: RecordQuery): Promise<ChatRecord[]> {
  const { kind, session, tag, after, before, oldestFirst, limit } = wanted;
  let query = db.selectFrom("records").selectAll().where("kind", "=", kind);
  if (session !== undefined) query = query.where("session_id", "=", session);
  if (tag !== undefined) query = query.where("tag", "=", tag);
  if (after !== undefined) query = query.where("sequence", ">", after);
  if (before !== undefined) query = query.where("sequence", "<", before);
  const rows = await query
    .orderBy("sequence", oldestFirst ? "asc" : "desc")
    .limit(limit)
    .execute();
  return rows.map(toRecord);
}

export async function changeRecords(db: Kysely<Tables>, { put = [], remove = [] }: RecordChanges): Promise<void> {
  for (const { session, kind, id } of remove) {
    await db
      .deleteFrom("records")
      .where("session_id", "=", session)
      .where("kind", "=", kind)
      .where("id", "=", id)
      .execute();
  }
  for (const { session, kind, id, sequence, tag, value } of put) {
    const fields = { sequence, tag, json: JSON.stringify(value) };
    await db
      .insertInto("records")
      .values({ session_id: session, kind, id, ...fields })
      .onConflict((conflict) => conflict.columns(["session_id", "kind", "id"]).doUpdateSet(fields))
      .execute();
  }
}

function toRecord({ session_id, json, ...row }: Tables["records"]): ChatRecord {
  return { ...row, session: session_id, value: JSON.parse(json) };
}
