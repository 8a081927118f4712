/** Reads large values, and completes the items that arrived with only part of their text. */

import { decodeCbor } from "../protocol/cbor-decode.ts";
import { PierError } from "../protocol/errors.ts";
import type { Block, Item, Reference } from "../protocol/items.ts";
import type { LiveItem } from "../protocol/live.ts";
import { decodeText } from "../protocol/text.ts";
import type { Requests } from "./requests.ts";

export type ReadValue = (reference: Reference) => Promise<Uint8Array<ArrayBuffer>>;

export function valueReader(requests: Requests, session: string): ReadValue {
  return async ({ id, bytes }) => {
    const value = new Uint8Array(bytes);
    for (let offset = 0; offset < bytes; ) {
      const { data } = await requests.send("fetch", { session, value: id, offset });
      if (data.length === 0) throw new PierError("not_found", "The value is shorter than its reference says.");
      value.set(data.subarray(0, bytes - offset), offset);
      offset += data.length;
    }
    return value;
  };
}

/** Only prompts and replies are always fetched in full. Tool output and arguments are fetched on demand. */
export function isIncomplete(item: Item): boolean {
  if (item.kind !== "user" && item.kind !== "assistant") return false;
  return item.more !== undefined || item.content.some(isCutProse);
}

export async function complete(item: Item, read: ReadValue): Promise<Item> {
  const { more, ...rest } = item;
  const further = more ? (decodeCbor(await read(more)) as Block[]) : [];
  const content: Block[] = [];
  for (const block of [...item.content, ...further]) {
    content.push(isCutProse(block) ? { type: block.type, text: decodeText(await read(block.full)) } : block);
  }
  return { ...rest, content };
}

/** Keeps what was on the screen until the whole text arrives, so that a long reply does not shrink as it ends. */
export function withLiveText(item: Item, live: LiveItem | undefined): Item {
  if (!live) return item;
  const content = item.content.map((block, index) => {
    const shown = live.content[index];
    const extendsBlock = isCutProse(block) && shown?.type === block.type && shown.text.startsWith(block.text);
    return extendsBlock ? { ...block, text: shown.text } : block;
  });
  return { ...item, content };
}

function isCutProse(block: Block): block is { type: "text" | "thinking"; text: string; full: Reference } {
  return (block.type === "text" || block.type === "thinking") && block.full !== undefined;
}
