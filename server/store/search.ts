/** The full-text index of names and items. */

import { createHash } from "node:crypto";
import { type Kysely, sql } from "kysely";
import type { Match, Query } from "./store.ts";
import { SUMMARY_COLUMNS, summarise } from "./summary.ts";
import type { Tables } from "./tables.ts";

/** The `id` of the document that is a session's name. */
const NAME = "";

const ACCENTS = /[\u0300-\u036f]/g;

/** Scripts that put no space between words. Each character is indexed as a word, and a word is sought as a phrase. */
const UNSPACED = /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}]/gu;

export async function indexItem(
  db: Kysely<Tables>,
  session: string,
  { id, sequence, text }: { id: string; sequence: number; text: string },
): Promise<void> {
  if (text.trim() === "") return;
  const { number } = await db
    .insertInto("documents")
    .values({ session_id: session, id, sequence })
    .returning("number")
    .executeTakeFirstOrThrow();
  const scope = id === NAME ? `names ${scopeOf("names", session)}` : `items ${scopeOf("items", session)}`;
  await db
    .insertInto("words")
    .values({ rowid: number, scope, text: toWords(text) })
    .execute();
}

export async function indexName(db: Kysely<Tables>, session: string, name: string | null): Promise<void> {
  await db.deleteFrom("documents").where("session_id", "=", session).where("id", "=", NAME).execute();
  await indexItem(db, session, { id: NAME, sequence: 0, text: name ?? "" });
}

export async function search(db: Kysely<Tables>, query: Query): Promise<Match[]> {
  const { phrases, prefix, among, session, after, limit } = query;
  const quoted = phrases.map((phrase) => `"${toWords(phrase).replace(/["\0]/g, " ")}"`);
  const scope = session === undefined ? among : scopeOf(among, session);
  const expression = `scope: ${scope} AND text: (${quoted.join(" AND ")}${prefix ? "*" : ""})`;
  const below = after ? await numberOf(db, after.session, after.item ?? NAME) : Number.MAX_SAFE_INTEGER;

  const rows = await db
    .selectFrom("words")
    // In SQLite this kind of join fixes the order, so that the index is read from its end and only as far as needed.
    .crossJoin("documents")
    .crossJoin("sessions")
    .select([...SUMMARY_COLUMNS, "documents.id as item"])
    .where(sql<boolean>`words match ${expression}`)
    .where("words.rowid", "<", sql<number>`cast(${below} as integer)`)
    .whereRef("documents.number", "=", "words.rowid")
    .whereRef("sessions.id", "=", "documents.session_id")
    .whereRef("documents.sequence", "<=", "sessions.sequence")
    .where("hidden", "=", 0)
    .orderBy("words.rowid", "desc")
    .limit(limit)
    .execute();
  return rows.map((row) => ({ session: summarise(row), item: row.item === NAME ? null : row.item }));
}

/** 0 for a document that has gone, which ends the search. */
async function numberOf(db: Kysely<Tables>, session: string, id: string): Promise<number> {
  const document = db.selectFrom("documents").select("number").where("session_id", "=", session).where("id", "=", id);
  return (await document.executeTakeFirst())?.number ?? 0;
}

/** One word that stands for a session, so that searching in it costs nothing for the others. */
function scopeOf(among: Query["among"], session: string): string {
  return among + createHash("sha256").update(session).digest("hex").slice(0, 24);
}

function toWords(text: string): string {
  return text.toWellFormed().normalize("NFKD").replace(ACCENTS, "").normalize("NFC").replace(UNSPACED, " $& ");
}
