/** The data directory, held by one server at a time. */

import { chmodSync, existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { type Announcement, FILES } from "../local/paths.ts";
import { messageOf, PierError } from "../protocol/errors.ts";
import { newToken } from "./access/keyring.ts";
import { misconfigured } from "./options.ts";
import { openSqlite } from "./store/sqlite.ts";
import type { Store } from "./store/store.ts";

const SQLITE_BUSY = 5;

export class DataDir {
  private constructor(
    private readonly path: string,
    private readonly lock: DatabaseSync,
  ) {}

  /** The lock is SQLite's lock on a file, which the system releases however the process ends. */
  static take(path: string): DataDir {
    let lock: DatabaseSync | undefined;
    try {
      mkdirSync(path, { recursive: true, mode: 0o700 });
      lock = new DatabaseSync(join(path, FILES.lock));
      lock.exec("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE");
      return new DataDir(path, lock);
    } catch (error) {
      lock?.close();
      if ((error as { errcode?: number }).errcode !== SQLITE_BUSY) throw unusable(path, error);
      throw misconfigured(`Another Pier server is using ${path}. Stop it, or choose another --data-dir.`);
    }
  }

  async openStore(): Promise<Store> {
    const file = join(this.path, FILES.database);
    try {
      // Transcripts are private even in a directory that is not. SQLite gives its other files the same mode.
      if (!existsSync(file)) writeFileSync(file, "", { mode: 0o600 });
      rmSync(join(this.path, FILES.usesPostgres), { force: true });
      return await openSqlite(file);
    } catch (error) {
      throw error instanceof PierError ? error : unusable(this.path, error);
    }
  }

  notePostgres(): void {
    this.writeWhole(FILES.usesPostgres, "");
  }

  /** The stored owner token, which is made on first use. */
  ownerToken(): string {
    const file = join(this.path, FILES.token);
    const stored = existsSync(file) ? readFileSync(file, "utf8").trim() : "";
    if (!stored) return this.newOwnerToken();
    chmodSync(file, 0o600);
    return stored;
  }

  newOwnerToken(token = newToken()): string {
    this.writeWhole(FILES.token, `${token}\n`);
    return token;
  }

  announce(addresses: Omit<Announcement, "pid">): void {
    this.writeWhole(FILES.announcement, JSON.stringify({ ...addresses, pid: process.pid } satisfies Announcement));
  }

  release(): void {
    rmSync(join(this.path, FILES.announcement), { force: true });
    this.lock.close();
  }

  /** A reader sees the old file or the new one, never a part. */
  private writeWhole(name: string, content: string): void {
    const file = join(this.path, name);
    try {
      writeFileSync(`${file}.new`, content, { mode: 0o600, flush: true });
      renameSync(`${file}.new`, file);
    } catch (error) {
      throw unusable(this.path, error);
    }
  }
}

function unusable(path: string, cause: unknown): PierError {
  const advice = "Make it a writable directory, or choose another --data-dir.";
  return misconfigured(`Cannot use the data directory ${path} (${messageOf(cause)}). ${advice}`, cause);
}
