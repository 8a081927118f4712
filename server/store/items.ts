/** Reads a session's items, as chains and as a tree. Items that a long write has only staged are not seen. */

import { type Kysely, type RawBuilder, sql } from "kysely";
import { decodeCbor } from "../../protocol/cbor-decode.ts";
import type { TreeNode } from "../../protocol/finding.ts";
import type { Item } from "../../protocol/items.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { firstBytes } from "../../protocol/text.ts";
import type { Tables } from "./tables.ts";

type Db = Kysely<Tables>;

const PREVIEW_BYTES = 120;

export function toNode({ id, parent, kind, time, by, content }: Item): TreeNode {
  const said = content.find((block) => block.type === "text" && block.text.trim() !== "");
  const block = said ?? content.find(({ type }) => type === "toolCall");
  const text = block?.type === "toolCall" ? `${block.name} ${block.text}` : block?.type === "text" ? block.text : "";
  return { id, parent, kind, time, by, preview: firstBytes(text.trim(), PREVIEW_BYTES) };
}

export async function one(db: Db, session: string, id: string): Promise<Item | undefined> {
  return (await chain(db, session, id, sql`null`))[0];
}

export async function pageBefore(db: Db, session: string, from: string): Promise<Item[]> {
  return (await chain(db, session, from, sql`chain.parent`)).reverse();
}

export function pageAfter(db: Db, session: string, from: string): Promise<Item[]> {
  const newestChild = sql`(
    select id from items as child
    where session_id = ${session} and parent = chain.id and sequence <= ${lastSequence(session)}
    order by sequence desc limit 1
  )`;
  return chain(db, session, from, newestChild);
}

export async function tree(db: Db, session: string, after: string | undefined): Promise<TreeNode[]> {
  const ofSession = db.selectFrom("items").where("session_id", "=", session);
  const start = after === undefined ? 0 : ofSession.select("sequence").where("id", "=", after);
  const rows = await ofSession
    .select("node")
    .where("sequence", ">", start)
    .where("sequence", "<=", lastSequence(session))
    .orderBy("sequence")
    .limit(LIMITS.treeNodes)
    .execute();
  return rows.map(parseNode);
}

export async function siblings(db: Db, session: string, item: string): Promise<TreeNode[]> {
  const ofSession = db.selectFrom("items").where("session_id", "=", session);
  const found = await ofSession.select("parent").where("id", "=", item).executeTakeFirst();
  if (!found) return [];
  const rows = await ofSession
    .select("node")
    .where("parent", found.parent === null ? "is" : "=", found.parent)
    .where("sequence", "<=", lastSequence(session))
    .orderBy("sequence", "desc")
    .limit(LIMITS.pageItems)
    .execute();
  return rows.map(parseNode).reverse();
}

/** A page of items, starting with `from`. `next` is the SQL for the id of each following item. */
async function chain(db: Db, session: string, from: string, next: RawBuilder<unknown>): Promise<Item[]> {
  const { rows } = await sql<{ cbor: Uint8Array }>`
    with recursive chain (id, parent, cbor, taken, total) as (
      select id, parent, cbor, 1, bytes from items
      where session_id = ${session} and id = ${from} and sequence <= ${lastSequence(session)}
      union all
      select items.id, items.parent, items.cbor, taken + 1, total + items.bytes
      from chain join items on items.session_id = ${session} and items.id = ${next}
      where taken < ${LIMITS.pageItems} and total + items.bytes <= ${LIMITS.pageBytes}
    )
    select cbor from chain order by taken
  `.execute(db);
  return rows.map((row) => decodeCbor(row.cbor) as Item);
}

function lastSequence(session: string): RawBuilder<number> {
  return sql`(select sequence from sessions where id = ${session} and hidden = 0)`;
}

export function parseNode({ node }: { node: string }): TreeNode {
  return JSON.parse(node) as TreeNode;
}
