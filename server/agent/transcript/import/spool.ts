/** Keeps a file's bytes on disk while it is imported, so that its lines can be read a second time. */

import { randomUUID } from "node:crypto";
import { readSync } from "node:fs";
import { type FileHandle, open, unlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf, PierError } from "../../../../protocol/errors.ts";

/** Lines are mostly read in order, so each read from the disk takes at least this much. */
const READ_AHEAD_BYTES = 256 * 1024;

export class Spool {
  private window = { start: 0, bytes: Buffer.alloc(0) };

  private constructor(private readonly file: FileHandle) {}

  /** The file's name is removed at once, so nothing is left of it however the process ends. */
  static async open(): Promise<Spool> {
    const path = join(tmpdir(), `pier-import-${randomUUID()}`);
    const file = await open(path, "wx+", 0o600).catch(noRoom);
    await unlink(path);
    return new Spool(file);
  }

  /** Passes each chunk on once it is written. */
  async *keeping(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    for await (const chunk of chunks) {
      await this.file.appendFile(chunk).catch(noRoom);
      yield chunk;
    }
  }

  read(start: number, length: number): Uint8Array {
    if (start < this.window.start || start + length > this.window.start + this.window.bytes.length) {
      const room = Buffer.allocUnsafe(Math.max(length, READ_AHEAD_BYTES));
      this.window = { start, bytes: room.subarray(0, readSync(this.file.fd, room, 0, room.length, start)) };
    }
    const offset = start - this.window.start;
    return this.window.bytes.subarray(offset, offset + length);
  }

  close(): Promise<void> {
    return this.file.close();
  }
}

function noRoom(cause: unknown): never {
  const advice = "Free some space there, or set TMPDIR for the server.";
  const message = `An import needs room for its file in the temporary folder (${messageOf(cause)}). ${advice}`;
  throw new PierError("storage_failed", message, { cause });
}
