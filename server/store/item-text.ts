/** What an item holds beyond itself. An agent wrote the item, so its references may lead to anything, or to nothing. */

import type { Kysely } from "kysely";
import Type from "typebox";
import { decodeCbor } from "../../protocol/cbor-decode.ts";
import { Block, type Item } from "../../protocol/items.ts";
import { decodeText } from "../../protocol/text.ts";
import { SEARCHED_BYTES } from "../common/entries.ts";
import { checked } from "../common/validate.ts";
import type { Tables } from "./tables.ts";
import { readValue } from "./values.ts";

type Db = Kysely<Tables>;

const MoreBlocks = Type.Array(Block);

/** The least that reading a large value counts for, so that one item cannot cause thousands of queries. */
const QUERY_BYTES = 2048;

/** The text in which a search finds the item. Its large values must be stored already. */
export async function searchTextOf(db: Db, session: string, item: Item): Promise<string> {
  const texts: string[] = [];
  let room: number = SEARCHED_BYTES;
  for (const block of await blocksOf(db, session, item, SEARCHED_BYTES)) {
    if (block.type === "image" || block.type === "details" || room <= 0) continue;
    const { full } = block;
    const chunks = full && (await readValue(db, session, full.id, Math.min(full.bytes, room)));
    const text = chunks ? decodeText(chunks.subarray(0, Math.min(full.bytes, room))) : block.text.slice(0, room);
    room -= chunks ? Math.max(chunks.length, QUERY_BYTES) : text.length;
    // Escapes become spaces. Otherwise the `n` of `\n` would join the next word.
    texts.push(block.type === "toolCall" ? text.replace(/\\./g, " ") : text);
  }
  return texts.join("\n");
}

/** All the item's blocks, unless those in `more` take over `limit` bytes or cannot be read. */
export async function blocksOf(db: Db, session: string, { content, more }: Item, limit: number): Promise<Block[]> {
  if (!more || more.bytes > limit) return content;
  const cbor = await readValue(db, session, more.id, more.bytes);
  try {
    return content.concat(checked(MoreBlocks, decodeCbor(cbor), "blocks"));
  } catch {
    return content;
  }
}
