/** The store in a SQLite file. It adds the management of disk space, and runs searches off the server's thread. */

import { type Kysely, sql } from "kysely";
import { messageOf, PierError } from "../../../protocol/errors.ts";
import type { Receipt } from "../../common/state.ts";
import type { Dialect } from "../dialect.ts";
import { FTS5 } from "../search.ts";
import { SqlStore } from "../sql-store.ts";
import type { Match, Query, Store } from "../store.ts";
import type { Tables } from "../tables.ts";
import type { Warn } from "../upkeep.ts";
import { LOW_BYTES, type Reserve } from "./reserve.ts";
import { SqliteThread } from "./thread.ts";
import { Vacuum } from "./vacuum.ts";

export interface SqliteFile {
  path: string;
  reserve: Reserve;
  /** Set whenever a statement fails because of the disk. */
  diskFailed: boolean;
  warn: Warn;
}

/** SQLite's codes for a file that is read-only, an error of I/O, a full disk, and a file that it cannot open. */
const DISK_ERRORS = [8, 10, 13, 14];

export function isDiskError(error: unknown): boolean {
  // The upper bits say more exactly what failed.
  return DISK_ERRORS.includes(((error as { errcode?: number }).errcode ?? 0) & 0xff);
}

export class SqliteFileStore extends SqlStore {
  private readonly vacuum: Vacuum;
  private readonly thread: SqliteThread;

  constructor(
    db: Kysely<Tables>,
    dialect: Dialect,
    private readonly file: SqliteFile,
  ) {
    super(db, dialect, file.warn);
    this.thread = new SqliteThread(file.path);
    this.vacuum = new Vacuum(db, this.thread, file.reserve, file.warn);
  }

  /** Runs on the second thread, since a prefix or a phrase of common words has to read its matches in every session. */
  override search(query: Query): Promise<Match[]> {
    return FTS5.search(this.thread.db, query);
  }

  override removeLink(...link: Parameters<Store["removeLink"]>): Promise<boolean> {
    return this.borrowingReserve(() => super.removeLink(...link));
  }

  override removeDevice(device: string): Promise<void> {
    return this.borrowingReserve(() => super.removeDevice(device));
  }

  override removeUser(...user: Parameters<Store["removeUser"]>): Promise<void> {
    return this.borrowingReserve(() => super.removeUser(...user));
  }

  override shrink(): Promise<void> {
    return this.vacuum.shrink();
  }

  override async checkWritable(): Promise<void> {
    if (this.file.reserve.freeBytes < LOW_BYTES) throw notWritable("the disk is full");
    if (!this.file.diskFailed) return;
    // Only a write can show that writing works again. This write changes nothing.
    await this.db
      .transaction()
      .execute((transaction) => sql`pragma application_id = 0`.execute(transaction))
      .catch((error: unknown) => Promise.reject(notWritable(messageOf(error))));
    this.file.diskFailed = false;
  }

  override async close(): Promise<void> {
    await this.upkeep.close();
    await this.vacuum.close();
    // The last connection to close removes the write-ahead log, so the thread goes first.
    await this.thread.close();
    await super.close();
  }

  protected override async freeSpace(): Promise<void> {
    await super.freeSpace();
    await this.vacuum.started();
    await this.file.reserve.fill();
  }

  /** A session that is not converted cannot be read or deleted, and both have to work on a full disk. */
  protected override withPacks(session: string): Promise<Kysely<Tables>> {
    const convert = (): Promise<Kysely<Tables>> => super.withPacks(session);
    return convert().catch(() => this.borrowingReserve(convert));
  }

  protected override hide(session: string, receipt: Receipt | undefined): Promise<void> {
    return this.withReserve(() => super.hide(session, receipt));
  }

  protected override async purge(session: string): Promise<void> {
    await this.withReserve(async () => {
      // Mark before the purge in case of a crash. Mark again after, in case another rewrite has cleared the mark.
      await this.vacuum.markRewriteDue();
      await super.purge(session);
      await this.vacuum.markRewriteDue();
      await this.vacuum.shrink();
    });
    await this.vacuum.deleted();
    await this.file.reserve.fill();
  }

  private borrowingReserve<Value>(work: () => Promise<Value>): Promise<Value> {
    return this.withReserve(work).finally(() => this.file.reserve.fill());
  }

  /** For work that must succeed on a full disk too, and that is safe to repeat. */
  private async withReserve<Value>(work: () => Promise<Value>): Promise<Value> {
    try {
      return await work();
    } catch {
      this.file.reserve.release();
      await this.vacuum.checkpoint().catch(() => {});
      return work();
    }
  }
}

function notWritable(reason: string): PierError {
  const advice = "Sessions can be read and deleted. Free some space in the data directory, or delete a session.";
  return new PierError("unavailable", `Pier cannot write to its database: ${reason}. ${advice}`);
}
