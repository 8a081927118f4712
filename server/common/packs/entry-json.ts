/** Puts entries' JSON together again from their packs and their large values. */

import { StringDecoder } from "node:string_decoder";
import { LIMITS } from "../../../protocol/limits.ts";
import { decodeText } from "../../../protocol/text.ts";
import { deleted } from "../errors.ts";
import { ensureRoom } from "../heap.ts";
import { type PackedEntry, withUnpacked } from "./pack.ts";
import type { Part } from "./parts.ts";

/** The most heap that a character of a string takes. */
const BYTES_PER_CHARACTER = 2;

/** `Store.chunk`, for one session. */
export type ReadChunk = (value: string, offset: number) => Promise<Uint8Array | undefined>;

/** Yields the entries of each batch of packs. */
export async function* entriesIn(batches: AsyncIterable<Uint8Array[]>, readChunk: ReadChunk): AsyncGenerator<string[]> {
  for await (const packs of batches) {
    const entries: string[] = [];
    for (const data of packs) entries.push(...(await withUnpacked(data, (packed) => jsonOfEach(packed, readChunk))));
    yield entries;
  }
}

async function jsonOfEach(packed: PackedEntry[], readChunk: ReadChunk): Promise<string[]> {
  const entries: string[] = [];
  for (const [, , parts] of packed) {
    const [first] = parts;
    // Nearly every entry is one piece of text, which needs no promise.
    const isPlain = parts.length === 1 && first instanceof Uint8Array;
    entries.push(isPlain ? decodeText(first) : await jsonOf(parts, readChunk));
  }
  return entries;
}

/** Throws `too_large` if the text would fill the heap. */
export async function jsonOf(parts: Part[], readChunk: ReadChunk): Promise<string> {
  const pieces: string[] = [];
  let length = 0;
  for await (const piece of piecesOf(parts, readChunk)) {
    ensureRoom(piece.length * BYTES_PER_CHARACTER);
    pieces.push(piece);
    length += piece.length;
  }
  ensureRoom(length * BYTES_PER_CHARACTER);
  return pieces.join("");
}

export async function* piecesOf(parts: Part[], readChunk: ReadChunk): AsyncGenerator<string> {
  for (const part of parts) {
    if (part instanceof Uint8Array) {
      yield decodeText(part);
      continue;
    }
    // A chunk can end in the middle of a character, or of a group of base64.
    const decoder = new StringDecoder(part.encoding);
    for (let offset = 0; offset % LIMITS.chunkBytes === 0; ) {
      const chunk = await readChunk(part.value, offset);
      if (!chunk) throw deleted();
      if (chunk.length === 0) break;
      yield decoder.write(chunk);
      offset += chunk.length;
    }
    yield decoder.end();
  }
}
