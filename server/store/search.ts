/** The full-text index of names and items. */

import { createHash } from "node:crypto";
import { type Kysely, type RawBuilder, sql } from "kysely";
import type { Item } from "../../protocol/items.ts";
import { normalize } from "../../protocol/text.ts";
import { UNSPACED } from "../common/unspaced.ts";
import type { TextIndex } from "./dialect.ts";
import { searchTextOf } from "./item-text.ts";
import { isVisibleIn } from "./listing.ts";
import type { MatchId, Place, Query } from "./store.ts";
import type { Tables } from "./tables.ts";

/** The `id` of the document that is a session's name. */
const NAME = "";

const ACCENTS = /[\u0300-\u036f]/g;

/** The `node` of a document's item, wherever that is stored. */
const NODE = sql`coalesce(
  (select node from entries where session_id = documents.session_id and id = documents.id),
  (select node from old_items where session_id = documents.session_id and id = documents.id)
)`;

/** An item's text, or a session's name. */
interface Document {
  id: string;
  sequence: number;
  time: number | null;
  text: string;
}

/** The match's time is `time`, or else the one in `node`. A name has neither, and takes `updated_at`. */
interface MatchRow extends MatchId {
  time: number | null;
  /** The item's `NodeFields` as JSON. */
  node: string | null;
  updated_at: number;
}

type MatchTuple = [session: string, item: string | null, time: number];

export interface NumberedItem {
  item: Item;
  sequence: number;
}

/** A session whose documents are to be indexed. */
export interface Indexed {
  session: string;
  /** See the column `sessions.family`. */
  family: string | null;
  index: TextIndex;
}

export async function indexName(db: Kysely<Tables>, target: Indexed, name: string | null): Promise<void> {
  await db.deleteFrom("documents").where("session_id", "=", target.session).where("id", "=", NAME).execute();
  await addDocuments(db, target, [{ id: NAME, sequence: 0, time: null, text: name ?? "" }]);
}

export async function indexItems(db: Kysely<Tables>, target: Indexed, items: NumberedItem[]): Promise<void> {
  const documents: Document[] = [];
  for (const { item, sequence } of items) {
    documents.push({ id: item.id, sequence, time: timeOf(item), text: await searchTextOf(db, target.session, item) });
  }
  await addDocuments(db, target, documents);
}

/** Copies each item's time to its document. 0.1.0 indexed items without their times. */
export async function storeTimes(db: Kysely<Tables>, session: string, items: Item[]): Promise<void> {
  if (items.length === 0) return;
  const rows = items.map((item) => sql`(${item.id}, cast(${timeOf(item)} as bigint))`);
  await sql`
    with times (id, time) as (values ${sql.join(rows)})
    update documents set time = times.time from times where session_id = ${session} and documents.id = times.id
  `.execute(db);
}

/** An agent wrote the item, and PostgreSQL would refuse a number that does not fit the column. */
function timeOf({ time }: Item): number {
  return Number.isSafeInteger(time) ? time : 0;
}

async function addDocuments(db: Kysely<Tables>, { session, family, index }: Indexed, all: Document[]): Promise<void> {
  const documents = all.filter(({ text }) => text.trim() !== "");
  if (documents.length === 0) return;
  const added = await db
    .insertInto("documents")
    .values(documents.map(({ id, sequence, time }) => ({ session_id: session, id, sequence, time })))
    .returning(["sequence", "number"])
    .execute();
  // Neither database promises the order of the rows that it returns.
  const numbers = new Map(added.map(({ sequence, number }) => [sequence, number]));
  const rows = documents.map(({ id, sequence, text }) => {
    const among = id === NAME ? "names" : "items";
    const scopes = [among, scopeOf(among, family ?? session)];
    return { rowid: numbers.get(sequence) as number, ...index.entry(scopes, toWords(text)) };
  });
  await db.insertInto("words").values(rows).execute();
}

export const FTS5: TextIndex = {
  entry: (scopes, text) => ({ scope: scopes.join(" "), text }),
  async search(db, query) {
    const quoted = query.phrases.map((phrase) => `"${toWords(phrase).replace(/["\0]/g, " ")}"`);
    const text = `${quoted.join(" AND ")}${query.prefix ? "*" : ""}`;
    const isEveryItem = query.among === "items" && query.session === undefined;
    // Nearly every document has the scope "items", so matching that word is slower than skipping the few names.
    const condition = isEveryItem
      ? sql<boolean>`words match ${`text: (${text})`} and documents.id <> ${NAME}`
      : sql<boolean>`words match ${`scope: ${await scopeIn(db, query)} AND text: (${text})`}`;
    // Ordering by the session too would make SQLite sort every match. It reads the documents that share words from an
    // index that is in the order of their sessions, so they come in that order anyway.
    const found = await matchesQuery(db, query, condition, sql`words.rowid desc`);
    // Hundreds of matches reach the server's thread far sooner as one string than as rows.
    const { rows } = await sql<{ json: string }>`
      select json_group_array(json_array(session, item, coalesce(time, node ->> 'time', updated_at))) as json
      from (${found})
    `.execute(db);
    const matches = JSON.parse(rows[0]?.json ?? "[]") as MatchTuple[];
    return matches.map(([session, item, time]) => ({ session, item, time }));
  },
};

export async function scopeIn(db: Kysely<Tables>, { among, session }: Query): Promise<string> {
  if (session === undefined) return among;
  const row = await db.selectFrom("sessions").select("family").where("id", "=", session).executeTakeFirst();
  return scopeOf(among, row?.family ?? session);
}

/**
 * Builds the query for the matches, and does not run it.
 *
 * @param condition A condition on the `words` table.
 * @param order Puts the newest words first, and the documents that share them in the order of their sessions' ids.
 */
export async function matchesQuery(
  db: Kysely<Tables>,
  query: Query,
  condition: RawBuilder<boolean>,
  order: RawBuilder<unknown>,
): Promise<RawBuilder<MatchRow>> {
  // In SQLite a cross join fixes the join order, so the index is read from its end and only as far as needed.
  return sql`
    select sessions.id as session, nullif(documents.id, ${NAME}) as item, documents.time, updated_at,
      case when documents.time is null then ${NODE} end as node
    from words cross join documents cross join sessions
    where ${condition} and ${await isPastCursor(db, query)}
      and documents.words_row = words.rowid and sessions.id = documents.session_id
      and documents.sequence <= sessions.sequence and ${isSearched(query)}
    order by ${order} limit ${sql.lit(query.limit)}
  `;
}

/** A condition on the `sessions` table. */
export function isSearched({ session, scope }: Place): RawBuilder<boolean> {
  const conditions = [sql`hidden = 0`];
  if (session !== undefined) conditions.push(sql`sessions.id = ${session}`);
  if (scope) conditions.push(isVisibleIn(scope));
  return sql`${sql.join(conditions, sql` and `)}`;
}

/** Nothing is past a document that has been deleted, so the search ends there. */
async function isPastCursor(db: Kysely<Tables>, { after, inclusive }: Query): Promise<RawBuilder<boolean>> {
  if (!after) return sql`true`;
  const document = await db
    .selectFrom("documents")
    .select("words_row")
    .where("session_id", "=", after.session)
    .where("id", "=", after.item ?? NAME)
    .executeTakeFirst();
  const words = sql`cast(${document?.words_row ?? 0} as bigint)`;
  const isLaterSession = sql`documents.session_id ${inclusive ? sql`>=` : sql`>`} ${after.session}`;
  return sql`words.rowid <= ${words} and (words.rowid < ${words} or ${isLaterSession})`;
}

/** An indexed word that stands for a family, so that searching one session does not read the matches of all others. */
function scopeOf(among: Query["among"], family: string): string {
  return among + createHash("sha256").update(family).digest("hex").slice(0, 24);
}

export function toWords(text: string): string {
  return normalize(text.toWellFormed(), "NFKD").replace(ACCENTS, "").normalize("NFC").replace(UNSPACED, " $& ");
}
