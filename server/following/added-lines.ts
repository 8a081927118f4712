/** Finds what pi has added to a session file, by reading it backwards until an entry that Pier has. */

import { type FileHandle, open } from "node:fs/promises";
import { OFF_MARKER } from "../../local/pier-entries.ts";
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
  /** The person has typed `/pier off` since. What came after that is left out. */
  isOff: boolean;
}

/** A last line that has no line feed yet is left for the next time, since pi may still be writing it. */
export async function readAdded(path: string, isStored: (id: string) => Promise<boolean>): Promise<AddedLines> {
  const file = await open(path);
  let lines: Line[] = [];
  let isOff = false;
  try {
    for await (const bytes of linesBackwards(file)) {
      const json = new TextDecoder().decode(bytes).trim();
      const entry = entryIn(json);
      if (!entry) continue;
      if (entry.customType === OFF_MARKER) [lines, isOff] = [[], true];
      if (await isStored(entry.id)) return { after: entry.id, lines: lines.reverse(), isOff };
      lines.push({ id: entry.id, json });
    }
    return { after: null, lines: lines.reverse(), isOff };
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
function entryIn(json: string): { id: string; customType: unknown } | undefined {
  try {
    const { type, id, customType } = JSON.parse(json) as Record<string, unknown>;
    return type !== "session" && typeof id === "string" ? { id, customType } : undefined;
  } catch {
    return undefined;
  }
}
