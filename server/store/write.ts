/** Turns one change into rows, inside the caller's transaction. */

import { join, normalize, relative } from "node:path";
import { type Selectable, sql, type Transaction } from "kysely";
import { encodeCbor } from "../../protocol/cbor-encode.ts";
import type { NewEntry } from "../common/entries.ts";
import type { Pack } from "../common/packs/pack.ts";
import { packValue } from "../common/packs/values.ts";
import { type Change, hasWork, type SessionState, type Write } from "../common/state.ts";
import type { Claim, TextIndex } from "./dialect.ts";
import { appendPacks } from "./packs.ts";
import { changeRecords } from "./records.ts";
import { indexItems, indexName, type NumberedItem } from "./search.ts";
import { superseded } from "./store.ts";
import type { Tables } from "./tables.ts";
import { addUsage } from "./usage.ts";
import { insertValue } from "./values.ts";

type Db = Transaction<Tables>;

const BEFORE_COLUMNS = ["sequence", "staged", "state", "family", "indexed_to"] as const;
type Before = Pick<Selectable<Tables["sessions"]>, (typeof BEFORE_COLUMNS)[number]>;

interface Target extends Claim {
  index: TextIndex;
}

/** Stores some of a long write's entries, with numbers above `after`, and returns the last number that it used. */
export type Stage = (db: Db, after: number) => Promise<number>;

/**
 * @param packs Those of the write's entries that have not been staged.
 * @param staged How far past the session's last entry `applyStage` has already put entries of this write.
 */
export async function applyWrite(db: Db, target: Target, write: Write, packs: Pack[], staged: number): Promise<void> {
  const { session } = target;
  const { state, time, cwd, entries = [] } = write;
  const before = await startWriting(db, target, staged);
  const last = await appendPacks(db, session, before.sequence + staged, packs);

  const indexed = { ...target, family: before.family };
  const nameBefore = before.state === "" ? null : (JSON.parse(before.state) as SessionState).name;
  if (state.name !== nameBefore) await indexName(db, indexed, state.name);
  // Items are indexed in order, so once some have been left to `indexSome`, those that follow are too.
  const indexLater = staged > 0 || before.indexed_to !== null;
  if (!indexLater) await indexItems(db, indexed, itemsIn(entries, before.sequence));

  const sequence = last + (write.enqueue ? 1 : 0);
  await db
    .updateTable("sessions")
    .set({
      state: JSON.stringify(state),
      cwd,
      project: cwd === undefined ? undefined : projectIn(cwd, state),
      running: Number(hasWork(state)),
      archived: Number(state.archived),
      sequence,
      staged: 0,
      hidden: 0,
      indexed_to: indexLater ? sql`coalesce(indexed_to, sequence)` : undefined,
      // A change of settings does not move a session up the list.
      updated_at: entries.length > 0 || write.enqueue ? time : undefined,
      alive_at: time,
      interrupted_at: state.interruption?.at ?? null,
    })
    .where("id", "=", session)
    .execute();
  await changeQueue(db, session, sequence, write);
  await changeCalls(db, session, write);
  for (const value of write.values ?? []) await insertValue(db, session, packValue(value));
  await changeRecords(db, write.records ?? {});
  if (write.spent) await addUsage(db, session, write.spent, time);
  if (write.receipt) await db.insertInto("receipts").values(write.receipt).execute();
}

/** Puts some of a long write's entries in place, where no reader sees them yet. Returns the new value of `staged`. */
export async function applyStage(db: Db, claim: Claim, stage: Stage, staged: number): Promise<number> {
  const { sequence } = await startWriting(db, claim, staged);
  const reach = (await stage(db, sequence + staged)) - sequence;
  await db.updateTable("sessions").set({ staged: reach }).where("id", "=", claim.session).execute();
  return reach;
}

function projectIn(cwd: string, { sandbox, worktree }: SessionState): string {
  if (sandbox) return sandbox.source;
  return worktree ? join(worktree.repository, relative(worktree.path, cwd)) : normalize(cwd);
}

/** Checks that the session is still the caller's to write, and returns its row as it is before the write. */
async function startWriting(db: Db, { session, epoch }: Claim, staged: number): Promise<Before> {
  const row = await db
    .selectFrom("sessions")
    .select(BEFORE_COLUMNS)
    .where("id", "=", session)
    .where("epoch", "=", epoch)
    .executeTakeFirst();
  if (!row) throw superseded();

  if (row.staged !== staged) {
    if (staged > 0) throw new Error("another process is writing the same session");
    // An earlier long write failed, and left staged rows behind.
    for (const table of ["packs", "entries"] as const) {
      await db.deleteFrom(table).where("session_id", "=", session).where("sequence", ">", row.sequence).execute();
    }
  }
  return row;
}

function itemsIn(entries: NewEntry[], after: number): NumberedItem[] {
  return entries.flatMap(({ item }, index) => (item ? { item, sequence: after + index + 1 } : []));
}

async function changeQueue(db: Db, session: string, sequence: number, change: Change): Promise<void> {
  if (change.enqueue) {
    await db
      .insertInto("queue")
      .values({ session_id: session, sequence, ...queueColumns(change.enqueue) })
      .execute();
  }
  if (change.requeue) {
    const { id, ...columns } = queueColumns(change.requeue);
    await db.updateTable("queue").set(columns).where("session_id", "=", session).where("id", "=", id).execute();
  }
  for (const [id, started] of Object.entries(change.started ?? {})) {
    await db
      .updateTable("queue")
      .set({ started: Number(started) })
      .where("session_id", "=", session)
      .where("id", "=", id)
      .execute();
  }
  for (const id of change.dequeue ?? []) {
    await db.deleteFrom("queue").where("session_id", "=", session).where("id", "=", id).execute();
  }
  if (change.demote?.length) await demote(db, session, change.demote);
}

function queueColumns({
  queued,
  prompt,
}: NonNullable<Change["enqueue"]>): Omit<Tables["queue"], "session_id" | "sequence"> {
  const { id, started, ...summary } = queued;
  return { id, started: Number(started), summary: JSON.stringify(summary), prompt: encodeCbor(prompt) };
}

async function demote(db: Db, session: string, steers: string[]): Promise<void> {
  const queue = await db
    .selectFrom("queue")
    .select(["id", "sequence", "summary"])
    .where("session_id", "=", session)
    .execute();
  const first = Math.min(...queue.map(({ sequence }) => sequence)) - steers.length;
  for (const { id, summary } of queue.filter((row) => steers.includes(row.id))) {
    await db
      .updateTable("queue")
      .set({
        sequence: first + steers.indexOf(id),
        summary: JSON.stringify({ ...JSON.parse(summary), mode: "followUp" }),
      })
      .where("session_id", "=", session)
      .where("id", "=", id)
      .execute();
  }
}

async function changeCalls(db: Db, session: string, change: Change): Promise<void> {
  for (const call of change.openCalls ?? []) {
    const json = JSON.stringify(call);
    await db
      .insertInto("open_calls")
      .values({ session_id: session, id: call.id, position: call.position, json })
      .onConflict((conflict) => conflict.columns(["session_id", "id"]).doUpdateSet({ json }))
      .execute();
  }
  for (const id of change.closeCalls ?? []) {
    await db.deleteFrom("open_calls").where("session_id", "=", session).where("id", "=", id).execute();
  }
}
