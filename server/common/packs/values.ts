/** A large value as it is stored: in chunks that are compressed separately, so that any one can be read alone. */

import { constants, zstdCompressSync, zstdDecompressSync } from "node:zlib";
import Type, { type Static } from "typebox";
import { LIMITS } from "../../../protocol/limits.ts";
import { Bytes, Id, STRICT } from "../../../protocol/scalars.ts";
import type { LargeValue } from "../entries.ts";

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
