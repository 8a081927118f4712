/** Fits a message's content into one item. Content that does not fit becomes large values that the item refers to. */

import { encodeCbor } from "../../../protocol/cbor-encode.ts";
import type { Block, Reference } from "../../../protocol/items.ts";
import { encodeText, firstBytes } from "../../../protocol/text.ts";
import { hash } from "../../common/bytes.ts";
import type { LargeValue } from "../../common/entries.ts";

// Together these keep an item under LIMITS.itemBytes: 32 KiB of text, 64 blocks of under 400 bytes, and its own fields.
const TEXT_BYTES_PER_ITEM = 32 * 1024;
const BLOCKS_PER_ITEM = 64;
const LABEL_BYTES = 128;

/** Arguments and tool output are usually shown collapsed, so the item itself holds less of their text. */
const TOOL_TEXT_BYTES = 8 * 1024;

/** A block before it is fitted: all of its text, or the bytes of its image. */
export type WholeBlock = Exclude<Block, { type: "image" }> | { type: "image"; mimeType: string; data: Uint8Array };

export interface Fitted {
  content: Block[];
  more: Reference | undefined;
  values: LargeValue[];
}

export function fitBlocks(blocks: WholeBlock[], fromTool: boolean): Fitted {
  const values: LargeValue[] = [];
  const refer = (data: Uint8Array): Reference => {
    const id = hash(data);
    values.push({ id, data });
    return { id, bytes: data.length };
  };

  let room = TEXT_BYTES_PER_ITEM;
  const fitted = blocks.map((block): Block => {
    if (block.type === "image") return { ...block, data: refer(block.data) };

    const limit = fromTool || block.type === "toolCall" ? Math.min(room, TOOL_TEXT_BYTES) : room;
    const text = firstBytes(block.text, limit);
    room -= Buffer.byteLength(text);
    return text.length < block.text.length
      ? { ...block, text, full: refer(encodeText(block.text)) }
      : { ...block, text };
  });

  const overflow = fitted.slice(BLOCKS_PER_ITEM);
  const more = overflow.length > 0 ? refer(encodeCbor(overflow)) : undefined;
  return { content: fitted.slice(0, BLOCKS_PER_ITEM), more, values };
}

/** Shortens a name or an id from a model, a tool or a file to fit in an item. Different values stay different. */
export function label(value: unknown): string {
  const text = String(value ?? "").toWellFormed();
  if (Buffer.byteLength(text) <= LABEL_BYTES) return text;
  const digest = hash(text);
  return `${firstBytes(text, LABEL_BYTES - digest.length - 1)}~${digest}`;
}
