/** Fits a message's content into one item, and puts the rest by reference. */

import { createHash } from "node:crypto";
import { encodeCbor } from "../../protocol/cbor-encode.ts";
import type { Block, Reference } from "../../protocol/items.ts";
import { byteLength, encodeText, firstBytes } from "../../protocol/text.ts";
import type { LargeValue } from "../store/store.ts";

// Together these keep an item under LIMITS.itemBytes: 32 KiB of text, 64 blocks of under 400 bytes, and its own fields.
const TEXT_BYTES_PER_ITEM = 32 * 1024;
const BLOCKS_PER_ITEM = 64;
const LABEL_BYTES = 128;

/** Arguments and tool output are mostly read folded, so less of them comes unasked. */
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
    room -= byteLength(text);
    return text.length < block.text.length
      ? { ...block, text, full: refer(encodeText(block.text)) }
      : { ...block, text };
  });

  const overflow = fitted.slice(BLOCKS_PER_ITEM);
  const more = overflow.length > 0 ? refer(encodeCbor(overflow)) : undefined;
  return { content: fitted.slice(0, BLOCKS_PER_ITEM), more, values };
}

/** A name or an id from a model, a tool or a file, made short enough for an item. Different ones stay different. */
export function label(value: unknown): string {
  const text = String(value ?? "").toWellFormed();
  if (byteLength(text) <= LABEL_BYTES) return text;
  const digest = hash(text);
  return `${firstBytes(text, LABEL_BYTES - digest.length - 1)}~${digest}`;
}

export function hash(data: Uint8Array | string): string {
  return createHash("sha256").update(data).digest().toString("base64url", 0, 18);
}
