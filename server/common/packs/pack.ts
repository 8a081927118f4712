/**
 * A pack is a run of consecutive entries with their items, compressed together. An item repeats most of its entry, so it
 * takes little more room. This is a stored format: it can be added to, and never changed.
 */

import Type, { type Static } from "typebox";
import { decodeInPlace } from "../../../protocol/cbor-decode.ts";
import { encodeCbor } from "../../../protocol/cbor-encode.ts";
import type { TreeNode } from "../../../protocol/finding.ts";
import type { Item } from "../../../protocol/items.ts";
import { Bytes, Count, Id, Nullable, STRICT } from "../../../protocol/scalars.ts";
import { decodeText, firstBytes } from "../../../protocol/text.ts";
import { inBatches } from "../batches.ts";
import { type NewEntry, SEARCHED_BYTES } from "../entries.ts";
import { type Part, toParts } from "./parts.ts";
import { compress, decompress, PackedValue, packValue, withDecompressed } from "./values.ts";

const PACK_SIZE = { count: 100, length: 64_000 };
/** The least that an entry counts for, and the least that a text in a large value does. Each costs rows and queries. */
const LEAST_LENGTH = { entry: PACK_SIZE.length / PACK_SIZE.count, value: 8 * 1024 };
const PREVIEW_BYTES = 120;

/** What is known of an entry without reading its pack. `parent`, `bytes` and `node` are null if it has no item. */
const EntryRow = Type.Object(
  {
    id: Id,
    /** The item's parent. */
    parent: Nullable(Id),
    /** The item's size as JSON, which is a little more than it takes in a frame. */
    bytes: Nullable(Count),
    /** A `NodeFields` as JSON. */
    node: Nullable(Type.String()),
    /** The ids of the large values that the entry and its item need, as a JSON array. Null if there are none. */
    value_ids: Nullable(Type.String()),
  },
  STRICT,
);
export type EntryRow = Static<typeof EntryRow>;

export type NodeFields = Omit<TreeNode, "id" | "parent">;

export const Pack = Type.Object(
  {
    rows: Type.Array(EntryRow),
    /** The sum of `lengthOf` its entries, by which the work on packs is divided into steps. */
    length: Count,
    data: Bytes,
    values: Type.Array(PackedValue),
  },
  STRICT,
);
export type Pack = Static<typeof Pack>;

/**
 * `data` is an array of these as CBOR, compressed. The item is JSON in UTF-8, since its text then has the same escapes
 * as its entry's, and compresses to almost nothing.
 */
export type PackedEntry = [id: string, item: Uint8Array | null, json: Part[]];

interface Measured {
  entry: NewEntry;
  itemJson: Uint8Array | null;
  length: number;
}

export function* toPacks(entries: Iterable<NewEntry>): Generator<Pack> {
  for (const batch of inBatches(measured(entries), ({ length }) => length, PACK_SIZE)) yield toPack(batch);
}

export function toData(entries: PackedEntry[]): Uint8Array {
  return compress(encodeCbor(entries));
}

export function unpack(data: Uint8Array): PackedEntry[] {
  return decodeInPlace(decompress(data)) as PackedEntry[];
}

/** Like `unpack`, but faster for many packs in a row. The entries' bytes are valid only until `use` has ended. */
export function withUnpacked<Value>(data: Uint8Array, use: (entries: PackedEntry[]) => Promise<Value>): Promise<Value> {
  return withDecompressed(data, (plain) => use(decodeInPlace(plain) as PackedEntry[]));
}

export function itemIn([, item]: PackedEntry): Item | undefined {
  return item ? (JSON.parse(decodeText(item)) as Item) : undefined;
}

function* measured(entries: Iterable<NewEntry>): Generator<Measured> {
  for (const entry of entries) {
    const itemJson = entry.item ? Buffer.from(JSON.stringify(entry.item)) : null;
    yield { entry, itemJson, length: lengthOf(entry, itemJson) };
  }
}

/** The length of the entry's JSON, or of its item's text if that is more. An agent can send any item with any entry. */
function lengthOf({ json, item }: NewEntry, itemJson: Uint8Array | null): number {
  let inValues = item?.more ? SEARCHED_BYTES : 0;
  for (const block of item?.content ?? []) {
    if (block.type !== "image" && block.full) inValues += Math.max(block.full.bytes, LEAST_LENGTH.value);
  }
  const ofItem = (itemJson?.length ?? 0) + Math.min(inValues, SEARCHED_BYTES);
  return Math.max(json.length, ofItem, LEAST_LENGTH.entry);
}

function toPack(entries: Measured[]): Pack {
  const packed: PackedEntry[] = [];
  const rows: EntryRow[] = [];
  const values = new Map<string, PackedValue>();

  for (const { entry, itemJson } of entries) {
    const { id, json, item, values: ofItem } = entry;
    const { parts, values: ofJson } = toParts(json);
    const needed = [...ofItem, ...ofJson];
    for (const value of needed) if (!values.has(value.id)) values.set(value.id, packValue(value));

    packed.push([id, itemJson, parts]);
    rows.push({
      id,
      parent: item?.parent ?? null,
      bytes: itemJson?.length ?? null,
      node: item ? JSON.stringify(nodeFieldsOf(item)) : null,
      value_ids: needed.length > 0 ? JSON.stringify([...new Set(needed.map((value) => value.id))]) : null,
    });
  }
  const length = entries.reduce((total, entry) => total + entry.length, 0);
  return { rows, length, data: toData(packed), values: [...values.values()] };
}

function nodeFieldsOf({ kind, time, by, content }: Item): NodeFields {
  const said = content.find((block) => block.type === "text" && block.text.trim() !== "");
  const block = said ?? content.find(({ type }) => type === "toolCall");
  const text = block?.type === "toolCall" ? `${block.name} ${block.text}` : block?.type === "text" ? block.text : "";
  return { kind, time, by, preview: firstBytes(text.trim(), PREVIEW_BYTES) };
}
