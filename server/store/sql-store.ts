/** The store's queries. Each read goes through an index and touches only the rows that it returns. */

import { type Kysely, sql } from "kysely";
import { decodeCbor } from "../../protocol/cbor-decode.ts";
import { PierError } from "../../protocol/errors.ts";
import type { TreeNode } from "../../protocol/finding.ts";
import type { Item } from "../../protocol/items.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { SessionPage } from "../../protocol/snapshot.ts";
import type { NewSession, OpenCall } from "../common/entries.ts";
import { OWNER_TOKEN } from "../common/scope.ts";
import type {
  ChatRecord,
  Prompt,
  QueuedPrompt,
  Receipt,
  RecordKey,
  SessionState,
  StoredSession,
  Write,
} from "../common/state.ts";
import { isHidden, purge, writeInBatches } from "./bulk.ts";
import type { Dialect, Work } from "./dialect.ts";
import { findEntries, readEntries, readEntry, readJsonl } from "./entries.ts";
import * as items from "./items.ts";
import { listSessions } from "./listing.ts";
import { findRecords, type RecordQuery, readRecord } from "./records.ts";
import { type ListFilter, type Match, notQueued, type Query, type Store, Superseded, superseded } from "./store.ts";
import type { Tables } from "./tables.ts";
import { SqlUsage } from "./usage.ts";
import { addWorkspace, listWorkspaces, removeWorkspace } from "./workspaces.ts";

export class SqlStore extends SqlUsage implements Store {
  protected readonly isShared: boolean;

  constructor(
    db: Kysely<Tables>,
    private readonly dialect: Dialect,
  ) {
    super(db);
    this.isShared = dialect.kind === "postgres";
  }

  async create({ id, cwd, header, createdAt }: NewSession, first: Write, user = OWNER_TOKEN): Promise<void> {
    // An earlier attempt to import the same session may have failed.
    const epoch = await purge(this.db, id);
    const counters = { epoch, running: 0, archived: 0, sequence: 0, staged: 0 };
    const times = { created_at: createdAt, updated_at: first.time, alive_at: Date.now() };
    const insert: Work = async (db) => {
      // The person may have been removed while their session was being made.
      const present = db.selectFrom("users").select("id").where("id", "=", user).where("removed", "=", 0);
      const user_id = db.fn.coalesce(present, sql.lit(OWNER_TOKEN));
      await db
        .insertInto("sessions")
        .values({ id, cwd, header, user_id, made_for: user, state: "", hidden: 1, ...counters, ...times })
        .onConflict((conflict) => conflict.doNothing())
        .returning("id")
        .executeTakeFirstOrThrow(superseded);
    };
    await writeInBatches(this.dialect, { session: id, epoch }, { ...first, cwd }, insert).catch(
      async (error: unknown) => {
        if (error instanceof Superseded) {
          throw new PierError("busy", "Another request is making the same session. Try again when it is done.");
        }
        // Remove the staged rows now, since they may be what has filled the disk.
        if (await isHidden(this.db, id).catch(() => false)) await this.purge(id).catch(() => {});
        throw error;
      },
    );
  }

  read(session: string): Promise<StoredSession | undefined> {
    return this.dialect.consistently(async (db) => {
      const row = await db
        .selectFrom("sessions")
        .select(["id", "cwd", "header", "epoch", "state", "created_at as createdAt", "alive_at as aliveAt"])
        .select("made_for as user")
        .where("id", "=", session)
        .where("hidden", "=", 0)
        .executeTakeFirst();
      if (!row) return undefined;

      const queueRows = await db
        .selectFrom("queue")
        .select(["id", "started", "summary"])
        .where("session_id", "=", session)
        .orderBy("sequence")
        .execute();
      const queue = queueRows.map(({ id, started, summary }): QueuedPrompt => {
        return { ...JSON.parse(summary), id, started: started === 1 };
      });
      return { ...row, state: JSON.parse(row.state) as SessionState, queue };
    });
  }

  async claim(session: string): Promise<number> {
    const { epoch } = await this.db
      .updateTable("sessions")
      .set((column) => ({ epoch: column("epoch", "+", 1) }))
      .where("id", "=", session)
      .where("hidden", "=", 0)
      .returning("epoch")
      .executeTakeFirstOrThrow();
    return epoch;
  }

  write(session: string, epoch: number, write: Write): Promise<void> {
    return writeInBatches(this.dialect, { session, epoch }, write);
  }

  async delete(session: string, receipt: Receipt | undefined): Promise<void> {
    await this.hide(session, receipt);
    // The session is deleted even if this fails. `sweep` frees any rows that are left.
    await this.purge(session).catch(() => {});
  }

  async sweep(): Promise<void> {
    const { abandonedAfterMs } = this.dialect;
    let query = this.db.selectFrom("sessions").select("id").where("hidden", "=", 1);
    if (abandonedAfterMs > 0) query = query.where("alive_at", "<", Date.now() - abandonedAfterMs);
    const hidden = await query.execute();
    for (const { id } of hidden) await this.purge(id);
  }

  workspaces(): Promise<string[]> {
    return listWorkspaces(this.db);
  }

  addWorkspace(path: string, receipt: Receipt | undefined): Promise<void> {
    return addWorkspace(this.db, path, receipt);
  }

  removeWorkspace(path: string, receipt: Receipt | undefined): Promise<void> {
    return removeWorkspace(this.db, path, receipt);
  }

  async checkWritable(): Promise<void> {}

  list(filter: ListFilter): Promise<SessionPage> {
    return listSessions(this.db, filter);
  }

  search(query: Query): Promise<Match[]> {
    return this.dialect.index.search(this.db, query);
  }

  async running(): Promise<string[]> {
    const rows = await this.db.selectFrom("sessions").select("id").where("running", "=", 1).execute();
    return rows.map((row) => row.id);
  }

  async interruptedSince(time: number): Promise<string[]> {
    const rows = await this.db.selectFrom("sessions").select("id").where("interrupted_at", ">=", time).execute();
    return rows.map((row) => row.id);
  }

  async markAlive(sessions: string[], time: number): Promise<void> {
    await this.db.transaction().execute(async (db) => {
      for (const id of sessions)
        await db.updateTable("sessions").set({ alive_at: time }).where("id", "=", id).execute();
    });
  }

  item(session: string, id: string): Promise<Item | undefined> {
    return items.one(this.db, session, id);
  }

  page(session: string, from: string): Promise<Item[]> {
    return items.pageBefore(this.db, session, from);
  }

  pageAfter(session: string, from: string): Promise<Item[]> {
    return items.pageAfter(this.db, session, from);
  }

  tree(session: string, after: string | undefined): Promise<TreeNode[]> {
    return items.tree(this.db, session, after);
  }

  siblings(session: string, item: string): Promise<TreeNode[]> {
    return items.siblings(this.db, session, item);
  }

  async chunk(session: string, value: string, offset: number): Promise<Uint8Array | undefined> {
    const row = await this.db
      .selectFrom("large_values")
      .select("data")
      .where("session_id", "=", session)
      .where("id", "=", value)
      .where("chunk", "=", Math.floor(offset / LIMITS.chunkBytes))
      .executeTakeFirst();
    const start = offset % LIMITS.chunkBytes;
    return row && start <= row.data.length ? row.data.subarray(start) : undefined;
  }

  entry(session: string, id: string): Promise<string | undefined> {
    return readEntry(this.db, session, id);
  }

  storedEntries(session: string, ids: string[]): Promise<string[]> {
    return findEntries(this.db, session, ids);
  }

  entries(session: string): AsyncIterable<string[]> {
    return readEntries(this.db, session);
  }

  jsonl(session: string): AsyncIterable<string> {
    return readJsonl(this.db, session);
  }

  async prompt(session: string, id: string): Promise<Prompt> {
    const row = await this.db
      .selectFrom("queue")
      .select("prompt")
      .where("session_id", "=", session)
      .where("id", "=", id)
      .executeTakeFirstOrThrow(notQueued);
    return decodeCbor(row.prompt) as Prompt;
  }

  async openCalls(session: string): Promise<OpenCall[]> {
    const rows = await this.db
      .selectFrom("open_calls")
      .select("json")
      .where("session_id", "=", session)
      .orderBy("position")
      .execute();
    return rows.map((row) => JSON.parse(row.json) as OpenCall);
  }

  record(key: RecordKey): Promise<ChatRecord | undefined> {
    return readRecord(this.db, key);
  }

  records(query: RecordQuery): Promise<ChatRecord[]> {
    return findRecords(this.db, query);
  }

  receipt(scope: string, key: string): Promise<Receipt | undefined> {
    return this.db
      .selectFrom("receipts")
      .selectAll()
      .where("scope", "=", scope)
      .where("key", "=", key)
      .executeTakeFirst();
  }

  close(): Promise<void> {
    return this.db.destroy();
  }

  /** Hides the session. The deletion takes effect here, before the session's rows are removed. */
  protected async hide(session: string, receipt: Receipt | undefined): Promise<void> {
    await this.db.transaction().execute(async (db) => {
      await db
        .updateTable("sessions")
        .set((column) => ({ hidden: 1, running: 0, interrupted_at: null, epoch: column("epoch", "+", 1) }))
        .where("id", "=", session)
        .execute();
      for (const table of ["links", "shares"] as const) {
        await db.deleteFrom(table).where("session_id", "=", session).execute();
      }
      // Other conversations can see memory and rules, so these go now and do not wait for the purge.
      await db
        .deleteFrom("records")
        .where("session_id", "=", session)
        .where("kind", "in", ["memory", "rule"])
        .execute();
      await db.deleteFrom("receipts").where("scope", "=", session).execute();
      if (receipt) await db.insertInto("receipts").values(receipt).execute();
    });
  }

  /** Removes the rows of a hidden session. */
  protected async purge(session: string): Promise<void> {
    await purge(this.db, session);
  }
}
