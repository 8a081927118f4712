/** A large value as it is stored: in chunks that are compressed separately, so that any one can be read alone. */

import { constants, zstdCompressSync, zstdDecompressSync } from "node:zlib";
import Type, { type Static } from "typebox";
import { LIMITS } from "../../../protocol/limits.ts";
import { Bytes, Id, STRICT } from "../../../protocol/scalars.ts";
import type { LargeValue } from "../entries.ts";

/** Enough for nearly any pack. It must be over half of Node's pool of small buffers, which cannot be freed singly. */
const OUTPUT_BYTES = 256 * 1024;

export const PackedValue = Type.Object({ id: Id, chunks: Type.Array(Bytes) }, STRICT);
export type PackedValue = Static<typeof PackedValue>;

export function packValue({ id, data }: LargeValue): PackedValue {
  const chunks: Uint8Array[] = [];
  // The last chunk may be empty, so that every offset up to the value's length has a chunk.
  for (let start = 0; start <= data.length; start += LIMITS.chunkBytes) {
    chunks.push(compress(data.subarray(start, start + LIMITS.chunkBytes)));
  }
  return { id, chunks };
}

/** Uses Zstandard's first level, since a commit waits for it. */
export function compress(bytes: Uint8Array): Uint8Array {
  return zstdCompressSync(bytes, { params: { [constants.ZSTD_c_compressionLevel]: 1 } });
}

export function decompress(bytes: Uint8Array): Uint8Array {
  return zstdDecompressSync(bytes);
}

/**
 * Like `decompress`, for a reader of many packs in a row. The bytes are freed as soon as `use` has ended, so that the next
 * call finds the same memory. Left to the garbage collector, each call would get fresh pages, and take three times as long.
 */
export async function withDecompressed<Value>(
  bytes: Uint8Array,
  use: (plain: Uint8Array) => Promise<Value>,
): Promise<Value> {
  const plain = zstdDecompressSync(bytes, { chunkSize: OUTPUT_BYTES });
  return use(plain).finally(() => plain.buffer.transfer(0));
}
