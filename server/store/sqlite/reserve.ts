/**
 * Disk space that is reserved by keeping a filler file.
 *
 * Deleting is a write too, and starting needs a few small files. So on a full disk Pier could neither delete nor start,
 * unless it had space of its own to give up.
 */

import { randomBytes } from "node:crypto";
import { statfsSync, statSync, truncateSync } from "node:fs";
import { appendFile } from "node:fs/promises";
import { dirname } from "node:path";

const MiB = 1024 * 1024;
/** Enough for SQLite to move a full write-ahead log into the database, and then to write again. */
const RESERVE_BYTES = 16 * MiB;
/** With less than this free, a disk counts as full. */
export const LOW_BYTES = MiB / 2;

export class Reserve {
  private filling = Promise.resolve();

  constructor(private readonly path: string) {}

  /** What this process can still write to the disk. */
  get freeBytes(): number {
    const { bsize, bfree, bavail } = statfsSync(dirname(this.path));
    return bsize * (process.getuid?.() === 0 ? bfree : bavail);
  }

  /** Grows the reserve towards its full size, using at most a quarter of the free space. Never rejects. */
  fill(): Promise<void> {
    const grow = async (): Promise<void> => {
      const target = Math.min(RESERVE_BYTES, Math.floor((this.freeBytes + this.bytes) / 4));
      if (this.bytes >= target) return;
      // Zeros would take no space on a file system that compresses.
      const filler = randomBytes(MiB);
      while (this.bytes < target) await appendFile(this.path, filler.subarray(0, target - this.bytes), { mode: 0o600 });
    };
    this.filling = this.filling.then(grow).catch(() => {});
    return this.filling;
  }

  /** Frees `bytes` of the reserve, or the whole reserve if that is smaller. */
  release(bytes = RESERVE_BYTES): void {
    if (this.bytes > 0) truncateSync(this.path, Math.max(0, this.bytes - bytes));
  }

  /**
   * Shrinks the reserve until the disk has `bytes` free. Returns false, and frees nothing, if the reserve is too small.
   */
  makeRoom(bytes: number): boolean {
    const lacking = bytes - this.freeBytes;
    if (lacking > this.bytes) return false;
    if (lacking > 0) this.release(lacking);
    return true;
  }

  private get bytes(): number {
    return statSync(this.path, { throwIfNoEntry: false })?.size ?? 0;
  }
}
