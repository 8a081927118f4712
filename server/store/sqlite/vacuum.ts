/**
 * Gives the space of deleted sessions back to the disk, and erases what is left of their text.
 *
 * Freeing pages is cheap, and removes most of the text. But words stay in the search index until the index is merged,
 * and SQLite leaves stray copies of rows in pages that it has rearranged, even with `secure_delete`. Only rewriting the
 * whole database removes those traces. A rewrite keeps every other query waiting, so a large database is rewritten when
 * it is idle.
 */

import { type Kysely, sql } from "kysely";
import { messageOf } from "../../../protocol/errors.ts";
import type { Tables } from "../tables.ts";
import type { Warn } from "../upkeep.ts";
import { LOW_BYTES, type Reserve } from "./reserve.ts";
import type { Run, SqliteThread } from "./thread.ts";

const MiB = 1024 * 1024;
/** Up to this size a rewrite takes a fraction of a second, and is part of the deletion. */
const SMALL_BYTES = 16 * MiB;
/**
 * Up to this size a rewrite takes a few seconds, so a server that is stopping does a pending rewrite first. The rewrite
 * also keeps its temporary copy in memory.
 */
const MEDIUM_BYTES = 128 * MiB;
/** A database above `SMALL_BYTES` is rewritten after this long with no writes, many times what the rewrite takes... */
const IDLE_MS_PER_MIB = 200;
/** ...or after it has been busy for this many such periods. */
const MOST_WAITS = 60;
const RETRY_MS = 60_000;
const PAGES_PER_STEP = 512;

export const MERGE_SEARCH_INDEX = "insert into words (words) values ('optimize')";

interface Status {
  bytes: number;
  freePages: number;
  /** Kept in the file's `user_version`, so that a restart does not forget it. */
  rewriteDue: number;
  /**
   * 0 in a database made by the first release. Such a file has had nothing erased, and cannot shrink until rewritten.
   */
  autoVacuum: number;
  /** The rows that this process has changed. */
  changes: number;
}

type Condition = (status: Status) => boolean;

export class Vacuum {
  private timer: NodeJS.Timeout | undefined;
  /** How often the rewrite that is due has been put off. */
  private waits = 0;
  private closed = false;

  constructor(
    private readonly db: Kysely<Tables>,
    private readonly thread: SqliteThread,
    private readonly reserve: Reserve,
    private readonly warn: Warn,
  ) {}

  async markRewriteDue(): Promise<void> {
    await sql`pragma user_version = 1`.execute(this.db);
  }

  /** Moves the write-ahead log into the database, and empties it. */
  async checkpoint(): Promise<void> {
    await this.alone(emptyLog);
  }

  /** Cuts the free pages off the file, in steps between which other sessions can write. */
  async shrink(): Promise<void> {
    for (let now = await this.status(); now.autoVacuum && now.freePages > 0; now = await this.status()) {
      await this.alone((run) => run(`pragma incremental_vacuum(${PAGES_PER_STEP})`));
    }
    await this.checkpoint();
  }

  /**
   * Called at start-up. Nobody is working yet, so a pending rewrite does not wait for a quiet moment. Never rejects.
   */
  async started(): Promise<void> {
    await this.rewriteIf(
      ({ bytes }) => bytes <= SMALL_BYTES,
      () => this.later(0, () => true),
    );
  }

  /** Rewrites a small database now, and a large one later. Never rejects. */
  deleted(): Promise<void> {
    // A database without `auto_vacuum` gives no space back until it is rewritten, so it is rewritten now at any size.
    return this.rewriteIf(({ bytes, autoVacuum }) => bytes <= SMALL_BYTES || !autoVacuum);
  }

  async close(): Promise<void> {
    const waiting = this.timer !== undefined && !this.closed;
    this.closed = true;
    if (waiting) await this.rewriteIf(({ bytes }) => bytes <= MEDIUM_BYTES);
  }

  private async rewriteIf(now: Condition, otherwise = (status: Status) => this.whenIdle(status)): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    try {
      const status = await this.status();
      if (!status.rewriteDue && status.autoVacuum) return;
      if (!now(status)) return otherwise(status);
      await this.rewrite(status.bytes);
      this.waits = 0;
    } catch (error) {
      this.warn({}, `could not yet erase what is left of deleted sessions: ${messageOf(error)}`);
      this.later(RETRY_MS, () => false);
    }
  }

  private whenIdle(before: Status): void {
    const ms = (before.bytes / MiB) * IDLE_MS_PER_MIB;
    this.later(ms, ({ changes }) => changes === before.changes || ++this.waits >= MOST_WAITS);
  }

  private later(ms: number, now: Condition): void {
    clearTimeout(this.timer);
    if (!this.closed) this.timer = setTimeout(() => void this.rewriteIf(now), ms);
  }

  private async rewrite(bytes: number): Promise<void> {
    // One copy goes into the write-ahead log, and another into memory or a temporary file.
    const inMemory = bytes <= MEDIUM_BYTES;
    const needed = (inMemory ? bytes : 2 * bytes) + LOW_BYTES;
    if (!this.reserve.makeRoom(needed)) throw new Error(`it needs ${Math.ceil(needed / MiB)} MiB of free space`);
    if (bytes > SMALL_BYTES) {
      this.warn(
        {},
        `rewriting the database (${Math.ceil(bytes / MiB)} MiB) to erase deleted text. Commands will wait.`,
      );
    }
    const settings = [`pragma temp_store = ${inMemory ? "memory" : "file"}`, "pragma auto_vacuum = incremental"];
    await this.alone(async (run) => {
      try {
        for (const statement of [MERGE_SEARCH_INDEX, ...settings, "vacuum"]) await run(statement);
      } catch (error) {
        await emptyLog(run);
        throw error;
      }
      if (!(await emptyLog(run))) throw new Error("another program is reading the database");
      await run("pragma user_version = 0");
    }).finally(() => this.reserve.fill());
  }

  /**
   * Runs `work` on the thread while holding the server's own connection. Otherwise a query on that connection could
   * wait for the thread's lock, and block the event loop. The connection is taken after the thread, so that it is not
   * held while a search finishes.
   */
  private alone<Value>(work: (run: Run) => Promise<Value>): Promise<Value> {
    return this.thread.use((run) => this.db.connection().execute(() => work(run)));
  }

  private async status(): Promise<Status> {
    const { rows } = await sql<Status>`
      select (page_count - freelist_count) * page_size as bytes, freelist_count as freePages,
        user_version as rewriteDue, auto_vacuum as autoVacuum, total_changes() as changes
      from pragma_page_count, pragma_freelist_count, pragma_page_size, pragma_user_version, pragma_auto_vacuum
    `.execute(this.db);
    return rows[0] as Status;
  }
}

/** Empties the write-ahead log. Returns false if a reader prevented that. */
async function emptyLog(run: Run): Promise<boolean> {
  const [result] = await run<{ busy: number }>("pragma wal_checkpoint(truncate)");
  return result?.busy === 0;
}
