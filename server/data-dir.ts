/** The data directory, held by one server at a time. */

import {
  chmodSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { type Announcement, FILES } from "../local/paths.ts";
import { messageOf, PierError } from "../protocol/errors.ts";
import { newToken } from "./access/secrets.ts";
import { misconfigured } from "./common/errors.ts";
import type { Log } from "./common/log.ts";
import { openSqlite, reserveFor } from "./store/sqlite/open.ts";
import type { Store } from "./store/store.ts";

const SQLITE_BUSY = 5;
/** The free space that starting needs: for the index of SQLite's write-ahead log, and for the announcement. */
const STARTING_BYTES = 256 * 1024;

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
      // `pier stop` takes the lock for an instant, to see whether it is free.
      lock.exec("PRAGMA busy_timeout = 50");
      // The journal is kept in memory, since a journal file could not be made on a full disk.
      lock.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
      return new DataDir(path, lock);
    } catch (error) {
      lock?.close();
      if ((error as { errcode?: number }).errcode !== SQLITE_BUSY) throw unusable(path, error);
      throw misconfigured(`Another Pier server is using ${path}. Stop it, or choose another --data-dir.`);
    }
  }

  async openStore(log: Log): Promise<Store> {
    const file = join(this.path, FILES.database);
    try {
      // Transcripts are private even in a directory that is not. SQLite gives its other files the same mode.
      if (!existsSync(file)) writeFileSync(file, "", { mode: 0o600 });
      rmSync(join(this.path, FILES.usesPostgres), { force: true });
      const reserve = reserveFor(file);
      // Free enough space to start, so that sessions can be read and deleted. The rest of the reserve is for deleting.
      if (reserve.freeBytes < STARTING_BYTES) reserve.release(STARTING_BYTES);
      return await openSqlite(file, (fields, message) => log.warn(fields, message));
    } catch (error) {
      throw error instanceof PierError ? error : unusable(this.path, error);
    }
  }

  notePostgres(): void {
    this.writeWhole(FILES.usesPostgres, "");
  }

  ownerToken(): string {
    return this.secret(FILES.token);
  }

  webhookSecret(): string {
    return this.secret(FILES.webhookSecret);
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

  /** A stored secret, which is made on first use. */
  private secret(name: string): string {
    const file = join(this.path, name);
    const stored = existsSync(file) ? readFileSync(file, "utf8").trim() : "";
    const secret = stored || newToken();
    if (stored) chmodSync(file, 0o600);
    else this.writeWhole(name, `${secret}\n`);
    return secret;
  }

  /** Writes atomically: a reader sees the old file or the new file, never a partial one. */
  private writeWhole(name: string, content: string): void {
    const file = join(this.path, name);
    try {
      // A cluster's node writes the same files at every start. Skipping the write lets it start on a full disk.
      if (existsSync(file) && readFileSync(file, "utf8") === content) return;
      writeFileSync(`${file}.new`, content, { mode: 0o600, flush: true });
      renameSync(`${file}.new`, file);
    } catch (error) {
      throw unusable(this.path, error);
    }
  }
}

/** A server that keeps its sessions in memory still needs a place for files such as checkpoints. */
export function makeTemporaryFolder(): string {
  return mkdtempSync(join(tmpdir(), "pier-data-"));
}

/** Worktrees stay, since they may hold work that is nowhere else. */
export function removeTemporaryFolder(folder: string): void {
  const names = readdirSync(folder);
  const doomed = names.includes(FILES.worktrees) ? names.filter((name) => name !== FILES.worktrees) : ["."];
  for (const name of doomed) rmSync(join(folder, name), { recursive: true, force: true, maxRetries: 3 });
}

function unusable(path: string, cause: unknown): PierError {
  const advice = "Make it a writable directory on a disk that is not full, or choose another --data-dir.";
  return misconfigured(`Cannot use the data directory ${path} (${messageOf(cause)}). ${advice}`, cause);
}
