/** The full-text index of names and items. */

import { createHash } from "node:crypto";
import { type Kysely, type RawBuilder, sql } from "kysely";
import { normalize } from "../../protocol/text.ts";
import type { TextIndex } from "./dialect.ts";
import { parseNode } from "./items.ts";
import { isVisibleIn } from "./listing.ts";
import type { Match, Query } from "./store.ts";
import { SUMMARY_COLUMNS, summarise } from "./summary.ts";
import type { Tables } from "./tables.ts";

/** The `id` of the document that is a session's name. */
const NAME = "";

const ACCENTS = /[\u0300-\u036f]/g;

/**
 * Scripts that put no space between words. Each character is indexed as a word, so a real word is found as a phrase.
 */
const UNSPACED = /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}]/gu;

/** An item's text, or a session's name. */
export interface Document {
  id: string;
  sequence: number;
  text: string;
}

export async function indexName(
  db: Kysely<Tables>,
  index: TextIndex,
  session: string,
  name: string | null,
): Promise<void> {
  await db.deleteFrom("documents").where("session_id", "=", session).where("id", "=", NAME).execute();
  await addDocuments(db, index, session, [{ id: NAME, sequence: 0, text: name ?? "" }]);
}

export async function addDocuments(
  db: Kysely<Tables>,
  index: TextIndex,
  session: string,
  all: Document[],
): Promise<void> {
  const documents = all.filter(({ text }) => text.trim() !== "");
  if (documents.length === 0) return;
  const added = await db
    .insertInto("documents")
    .values(documents.map(({ id, sequence }) => ({ session_id: session, id, sequence })))
    .returning(["sequence", "number"])
    .execute();
  // Neither database promises the order of the rows that it returns.
  const numbers = new Map(added.map(({ sequence, number }) => [sequence, number]));
  const rows = documents.map(({ id, sequence, text }) => {
    const among = id === NAME ? "names" : "items";
    return { rowid: numbers.get(sequence) as number, ...index.entry([among, scopeOf(among, session)], toWords(text)) };
  });
  await db.insertInto("words").values(rows).execute();
}

export const FTS5: TextIndex = {
  entry: (scopes, text) => ({ scope: scopes.join(" "), text }),
  search(db, query) {
    const quoted = query.phrases.map((phrase) => `"${toWords(phrase).replace(/["\0]/g, " ")}"`);
    const expression = `scope: ${scopeIn(query)} AND text: (${quoted.join(" AND ")}${query.prefix ? "*" : ""})`;
    return matching(db, query, sql`words match ${expression}`);
  },
};

export function scopeIn({ among, session }: Query): string {
  return session === undefined ? among : scopeOf(among, session);
}

/** @param condition A condition on the `words` table. */
export async function matching(
  db: Kysely<Tables>,
  { after, inclusive, limit, scope }: Query,
  condition: RawBuilder<boolean>,
): Promise<Match[]> {
  const below = after ? await numberOf(db, after.session, after.item ?? NAME) : Number.MAX_SAFE_INTEGER;
  const rows = await db
    .selectFrom("words")
    // In SQLite a cross join fixes the join order, so the index is read from its end and only as far as needed.
    .crossJoin("documents")
    .crossJoin("sessions")
    .select([...SUMMARY_COLUMNS, "documents.id as item"])
    .select(({ selectFrom }) =>
      selectFrom("items")
        .select("node")
        .whereRef("items.session_id", "=", "documents.session_id")
        .whereRef("items.id", "=", "documents.id")
        .as("node"),
    )
    .where(condition)
    .where("words.rowid", inclusive ? "<=" : "<", sql<number>`cast(${below} as bigint)`)
    .whereRef("documents.number", "=", "words.rowid")
    .whereRef("sessions.id", "=", "documents.session_id")
    .whereRef("documents.sequence", "<=", "sessions.sequence")
    .where("hidden", "=", 0)
    .where(scope ? isVisibleIn(scope) : sql<boolean>`true`)
    .orderBy("words.rowid", "desc")
    .limit(limit)
    .execute();
  return rows.map((row) => {
    const session = summarise(row);
    const time = row.node === null ? session.updatedAt : parseNode({ node: row.node }).time;
    return { session, item: row.item === NAME ? null : row.item, time };
  });
}

/** Returns 0 for a document that has been deleted, which ends the search. */
async function numberOf(db: Kysely<Tables>, session: string, id: string): Promise<number> {
  const document = db.selectFrom("documents").select("number").where("session_id", "=", session).where("id", "=", id);
  return (await document.executeTakeFirst())?.number ?? 0;
}

/** An indexed word that stands for a session, so that searching one session does not read the matches of the others. */
function scopeOf(among: Query["among"], session: string): string {
  return among + createHash("sha256").update(session).digest("hex").slice(0, 24);
}

export function toWords(text: string): string {
  return normalize(text.toWellFormed(), "NFKD").replace(ACCENTS, "").normalize("NFC").replace(UNSPACED, " $& ");
}
