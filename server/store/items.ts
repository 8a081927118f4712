/** Reads a session's items, as chains and as a tree. Items that a long write has only staged are not seen. */

import { type Kysely, type RawBuilder, type SelectQueryBuilder, sql } from "kysely";
import type { TreeNode } from "../../protocol/finding.ts";
import type { Item } from "../../protocol/items.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { type EntryRow, itemIn, type NodeFields, type PackedEntry, unpack } from "../common/packs/pack.ts";
import { packOf, readFromPacks } from "./packs.ts";
import type { ItemAddress } from "./store.ts";
import type { Tables } from "./tables.ts";

type Db = Kysely<Tables>;

type FoundPack = Pick<Tables["packs"], "session_id" | "sequence" | "data"> & { place: number };

const NODE_COLUMNS = ["id", "parent", "node"] as const;

/** Finds the items with one query. See `Store.items`. */
export async function each(db: Db, addresses: ItemAddress[]): Promise<Iterator<Item | undefined, undefined>> {
  if (addresses.length === 0) return [].values();
  const wanted = addresses.map(({ session, item }, place) => sql`(${sql.lit(place)}, ${session}, ${item})`);
  // In SQLite a cross join fixes the join order.
  const { rows } = await sql<FoundPack>`
    with wanted (place, session_id, id) as (values ${sql.join(wanted)})
    select place, packs.session_id, packs.sequence, data from wanted cross join sessions cross join entries cross join packs
    where sessions.id = wanted.session_id and hidden = 0
      and entries.session_id = sessions.id and entries.id = wanted.id and entries.sequence <= sessions.sequence
      and packs.session_id = sessions.id and packs.sequence = ${packOf(sql.ref("sessions.id"), "entries.sequence")}
  `.execute(db);
  return unpackEach(addresses, new Map(rows.map((row) => [row.place, row])));
}

/**
 * Keeps one pack decompressed at a time. Items that share a pack mostly come one after another.
 *
 * @param packs By the place of the address.
 */
function* unpackEach(addresses: ItemAddress[], packs: Map<number, FoundPack>): Generator<Item | undefined, undefined> {
  let open: (FoundPack & { entries: PackedEntry[] }) | undefined;
  for (const [place, { item }] of addresses.entries()) {
    const pack = packs.get(place);
    const isOpen = pack?.session_id === open?.session_id && pack?.sequence === open?.sequence;
    if (!isOpen) open = pack && { ...pack, entries: unpack(pack.data) };
    const entry = open?.entries.find(([id]) => id === item);
    yield entry && itemIn(entry);
  }
}

export async function pageBefore(db: Db, session: string, from: string): Promise<Item[]> {
  return (await chain(db, session, from, sql`chain.parent`)).reverse();
}

export function pageAfter(db: Db, session: string, from: string): Promise<Item[]> {
  const newestChild = sql`(
    select id from entries as child
    where session_id = ${session} and parent_sequence = chain.sequence and bytes is not null
      and sequence <= ${lastSequence(session)}
    order by sequence desc limit 1
  )`;
  return chain(db, session, from, newestChild);
}

export async function tree(db: Db, session: string, after: string | undefined): Promise<TreeNode[]> {
  const start = after === undefined ? 0 : itemsOf(db, session).select("sequence").where("id", "=", after);
  const rows = await itemsOf(db, session)
    .select(NODE_COLUMNS)
    .where("sequence", ">", start)
    .where("sequence", "<=", lastSequence(session))
    .orderBy("sequence")
    .limit(LIMITS.treeNodes)
    .execute();
  return rows.map(toNode);
}

export async function siblings(db: Db, session: string, item: string): Promise<TreeNode[]> {
  const found = await itemsOf(db, session).select("parent_sequence").where("id", "=", item).executeTakeFirst();
  if (!found) return [];
  const rows = await itemsOf(db, session)
    .select(NODE_COLUMNS)
    .where("parent_sequence", "=", found.parent_sequence)
    .where("sequence", "<=", lastSequence(session))
    .orderBy("sequence", "desc")
    .limit(LIMITS.pageItems)
    .execute();
  return rows.map(toNode).reverse();
}

/** The entries that have an item. */
export function itemsOf(db: Db, session: string): SelectQueryBuilder<Tables, "entries", object> {
  return db.selectFrom("entries").where("session_id", "=", session).where("bytes", "is not", null);
}

/** A page of items, starting with `from`. `next` is the SQL for the id of each following item. */
async function chain(db: Db, session: string, from: string, next: RawBuilder<unknown>): Promise<Item[]> {
  const { rows } = await sql<{ id: string; pack: number }>`
    with recursive chain (id, parent, sequence, taken, total) as (
      select id, parent, sequence, 1, bytes from entries
      where session_id = ${session} and id = ${from} and bytes is not null and sequence <= ${lastSequence(session)}
      union all
      select entries.id, entries.parent, entries.sequence, taken + 1, total + entries.bytes
      from chain join entries on entries.session_id = ${session} and entries.id = ${next}
      where taken < ${LIMITS.pageItems} and total + entries.bytes <= ${LIMITS.pageBytes}
    )
    select id, ${packOf(session, "chain.sequence")} as pack from chain order by taken
  `.execute(db);
  const entries = await readFromPacks(db, session, rows);
  return entries.flatMap((entry) => itemIn(entry) ?? []);
}

function lastSequence(session: string): RawBuilder<number> {
  return sql`(select sequence from sessions where id = ${session} and hidden = 0)`;
}

function toNode({ id, parent, node }: Pick<EntryRow, (typeof NODE_COLUMNS)[number]>): TreeNode {
  return { id, parent, ...(JSON.parse(node as string) as NodeFields) };
}
