/** Finds what pi has added to a session file, by reading it backwards until an entry that Pier has. */

import { type FileHandle, open } from "node:fs/promises";
import { LIMITS } from "../../protocol/limits.ts";

const CHUNK_BYTES = 64 * 1024;
const NEWLINE = 0x0a;

export interface Line {
  id: string;
  json: string;
}

export interface AddedLines {
  /** The id of the last entry that Pier has, or null if it has none of the file's. */
  after: string | null;
  lines: Line[];
}

/** A last line that has no line feed yet is left for the next time, since pi may still be writing it. */
export async function readAdded(path: string, isStored: (id: string) => Promise<boolean>): Promise<AddedLines> {
  const file = await open(path);
  const lines: Line[] = [];
  try {
    for await (const bytes of linesBackwards(file)) {
      const json = new TextDecoder().decode(bytes).trim();
      const id = entryIdIn(json);
      if (id === undefined) continue;
      if (await isStored(id)) return { after: id, lines: lines.reverse() };
      lines.push({ id, json });
    }
    return { after: null, lines: lines.reverse() };
  } finally {
    await file.close();
  }
}

async function* linesBackwards(file: FileHandle): AsyncGenerator<Buffer> {
  const { size } = await file.stat();
  /** The parts of the line that is being read, the last first. Undefined until the file's last line feed. */
  let parts: Buffer[] | undefined;
  for (let end = size; end > 0; end -= CHUNK_BYTES) {
    if (size - end > LIMITS.followBytes) {
      throw new Error(`More than ${LIMITS.followBytes / 2 ** 20} MiB were added. Bring them in with "pier import".`);
    }
    const position = Math.max(0, end - CHUNK_BYTES);
    let { buffer: chunk } = await file.read({ buffer: Buffer.alloc(end - position), position });
    for (let cut = chunk.lastIndexOf(NEWLINE); cut !== -1; cut = chunk.lastIndexOf(NEWLINE)) {
      if (parts) yield Buffer.concat([chunk.subarray(cut + 1), ...parts.reverse()]);
      parts = [];
      chunk = chunk.subarray(0, cut);
    }
    parts?.push(chunk);
  }
  // What remains is the first line, which is the header.
}

/** Undefined for a header, and for a line that pi would skip. */
function entryIdIn(json: string): string | undefined {
  try {
    const { type, id } = JSON.parse(json) as { type?: unknown; id?: unknown };
    return type !== "session" && typeof id === "string" ? id : undefined;
  } catch {
    return undefined;
  }
}
