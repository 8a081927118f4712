/** The store's queries. Each read goes through an index and touches only the rows that it returns. */

import { type Kysely, sql } from "kysely";
import { decodeCbor } from "../../protocol/cbor-decode.ts";
import { PierError } from "../../protocol/errors.ts";
import type { TreeNode } from "../../protocol/finding.ts";
import type { Item } from "../../protocol/items.ts";
import type { SessionPage, SessionSummary } from "../../protocol/snapshot.ts";
import type { NewSession, OpenCall } from "../common/entries.ts";
import { entriesIn } from "../common/packs/entry-json.ts";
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
import { isHidden, purge, stagesOfPacks, writeInBatches } from "./bulk.ts";
import { stagesOfCopy } from "./copy.ts";
import type { Dialect, Work } from "./dialect.ts";
import { findEntries, readAllPacks, readEntry, readJsonl } from "./entries.ts";
import * as items from "./items.ts";
import { listSessions, readSummaries } from "./listing.ts";
import { findRecords, type RecordQuery, readRecord } from "./records.ts";
import {
  type History,
  type ItemAddress,
  type ListFilter,
  type Match,
  notQueued,
  type Place,
  type Query,
  type Store,
  Superseded,
  superseded,
} from "./store.ts";
import type { Tables } from "./tables.ts";
import { Upkeep, type Warn } from "./upkeep.ts";
import { SqlUsage } from "./usage.ts";
import { readChunk } from "./values.ts";
import { addWorkspace, listWorkspaces, removeWorkspace } from "./workspaces.ts";
import type { Stage } from "./write.ts";

export class SqlStore extends SqlUsage implements Store {
  protected readonly upkeep: Upkeep;

  constructor(
    db: Kysely<Tables>,
    private readonly dialect: Dialect,
    warn: Warn,
  ) {
    super(db);
    this.upkeep = new Upkeep(db, dialect.index, warn, this);
  }

  async create(session: NewSession, first: Write, user = OWNER_TOKEN, history?: History): Promise<void> {
    const { id, cwd, header, createdAt } = session;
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
    try {
      const beginning = { prepare: insert, stages: history ? await this.stagesOf(id, history) : [] };
      const isLong = await writeInBatches(this.dialect, { session: id, epoch }, { ...first, cwd }, beginning);
      if (isLong) await this.upkeep.afterLongWrite(id);
    } catch (error) {
      if (error instanceof Superseded) {
        throw new PierError("busy", "Another request is making the same session. Try again when it is done.");
      }
      // Remove the staged rows now, since they may be what has filled the disk.
      if (await isHidden(this.db, id).catch(() => false)) await this.purge(id).catch(() => {});
      throw error;
    }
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

  async write(session: string, epoch: number, write: Write): Promise<void> {
    await this.withPacks(session);
    const isLong = await writeInBatches(this.dialect, { session, epoch }, write);
    if (isLong) await this.upkeep.afterLongWrite(session);
  }

  async delete(session: string, receipt: Receipt | undefined): Promise<void> {
    await this.hide(session, receipt);
    // The session is deleted even if this fails. `sweep` frees any rows that are left.
    await this.purge(session).catch(() => {});
  }

  sweep(): Promise<void> {
    return this.freeSpace().finally(() => this.upkeep.start());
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

  /** Gives the database's free space back to the disk, if that can be done. */
  async shrink(): Promise<void> {}

  list(filter: ListFilter): Promise<SessionPage> {
    return listSessions(this.db, filter);
  }

  summaries(sessions: string[]): Promise<SessionSummary[]> {
    return readSummaries(this.db, sessions);
  }

  search(query: Query): Promise<Match[]> {
    return this.dialect.index.search(this.db, query);
  }

  isIndexing(place: Place): Promise<boolean> {
    return this.upkeep.isIndexing(place);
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

  async item(session: string, item: string): Promise<Item | undefined> {
    return (await this.items([{ session, item }])).next().value;
  }

  async items(addresses: ItemAddress[]): Promise<Iterator<Item | undefined, undefined>> {
    for (const { session } of addresses) await this.withPacks(session);
    return items.each(this.db, addresses);
  }

  async page(session: string, from: string): Promise<Item[]> {
    return items.pageBefore(await this.withPacks(session), session, from);
  }

  async pageAfter(session: string, from: string): Promise<Item[]> {
    return items.pageAfter(await this.withPacks(session), session, from);
  }

  async tree(session: string, after: string | undefined): Promise<TreeNode[]> {
    return items.tree(await this.withPacks(session), session, after);
  }

  async siblings(session: string, item: string): Promise<TreeNode[]> {
    return items.siblings(await this.withPacks(session), session, item);
  }

  chunk(session: string, value: string, offset: number): Promise<Uint8Array | undefined> {
    return readChunk(this.db, session, value, offset);
  }

  async entry(session: string, id: string): Promise<string | undefined> {
    return readEntry(await this.withPacks(session), session, id);
  }

  async storedEntries(session: string, ids: string[]): Promise<string[]> {
    return findEntries(await this.withPacks(session), session, ids);
  }

  async *packs(session: string): AsyncIterable<Uint8Array[]> {
    let batches = 0;
    for await (const batch of readAllPacks(await this.withPacks(session), session)) {
      // Most sessions are one batch, and reading those must not keep the index behind.
      if (++batches > 1) this.upkeep.giveWay();
      yield batch;
    }
  }

  entries(session: string): AsyncIterable<string[]> {
    return entriesIn(this.packs(session), (value, offset) => this.chunk(session, value, offset));
  }

  async *jsonl(session: string): AsyncIterable<string> {
    yield* readJsonl(await this.withPacks(session), session);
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

  async close(): Promise<void> {
    await this.upkeep.close();
    await this.db.destroy();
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

  protected async freeSpace(): Promise<void> {
    const { abandonedAfterMs } = this.dialect;
    let query = this.db.selectFrom("sessions").select("id").where("hidden", "=", 1);
    if (abandonedAfterMs > 0) query = query.where("alive_at", "<", Date.now() - abandonedAfterMs);
    const hidden = await query.execute();
    for (const { id } of hidden) await this.purge(id);
  }

  /** Removes the rows of a hidden session. */
  protected async purge(session: string): Promise<void> {
    await purge(this.db, session);
  }

  /** The database, once all of the session's entries are in packs. */
  protected async withPacks(session: string): Promise<Kysely<Tables>> {
    await this.dialect.retrying(() => this.upkeep.conversion.convert(session));
    return this.db;
  }

  private async stagesOf(session: string, history: History): Promise<AsyncIterable<Stage>> {
    if ("packs" in history) return stagesOfPacks(session, history.packs);
    return stagesOfCopy(await this.withPacks(history.copy.source), this.dialect, session, history.copy);
  }
}
