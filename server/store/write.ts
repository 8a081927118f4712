/** Turns one change into rows, inside the caller's transaction. */

import { join, normalize, relative } from "node:path";
import type { Transaction } from "kysely";
import { encodeCbor } from "../../protocol/cbor-encode.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { LargeValue, NewEntry } from "../common/entries.ts";
import { type Change, hasWork, type SessionState, type Write } from "../common/state.ts";
import type { Claim, TextIndex } from "./dialect.ts";
import { toNode } from "./items.ts";
import { changeRecords } from "./records.ts";
import { addDocuments, indexName } from "./search.ts";
import { superseded } from "./store.ts";
import type { Tables } from "./tables.ts";
import { addUsage } from "./usage.ts";

type Db = Transaction<Tables>;

interface Target extends Claim {
  index: TextIndex;
}

/** @param staged How many entries of this write `stageEntries` has already put in place. */
export async function applyWrite(db: Db, claim: Target, write: Write, staged: number): Promise<void> {
  const { session } = claim;
  const { state, time, cwd, entries = [] } = write;
  const last = await appendEntries(db, claim, entries, staged);
  await followName(db, claim, state.name);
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
      // A change of settings does not move a session up the list.
      updated_at: entries.length > 0 || write.enqueue ? time : undefined,
      alive_at: time,
      interrupted_at: state.interruption?.at ?? null,
    })
    .where("id", "=", session)
    .execute();
  await changeQueue(db, session, sequence, write);
  await changeCalls(db, session, write);
  for (const value of write.values ?? []) await insertValue(db, session, value);
  await changeRecords(db, write.records ?? {});
  if (write.spent) await addUsage(db, session, write.spent, time);
  if (write.receipt) await db.insertInto("receipts").values(write.receipt).execute();
}

/** Puts some of a long write's entries in place, where no reader sees them yet. */
export async function stageEntries(db: Db, claim: Target, entries: NewEntry[], staged: number): Promise<void> {
  await appendEntries(db, claim, entries, staged);
  await db
    .updateTable("sessions")
    .set({ staged: staged + entries.length })
    .where("id", "=", claim.session)
    .execute();
}

function projectIn(cwd: string, { sandbox, worktree }: SessionState): string {
  if (sandbox) return sandbox.source;
  return worktree ? join(worktree.repository, relative(worktree.path, cwd)) : normalize(cwd);
}

async function followName(db: Db, { session, index }: Target, name: string | null): Promise<void> {
  const { state } = await db.selectFrom("sessions").select("state").where("id", "=", session).executeTakeFirstOrThrow();
  const before = state === "" ? null : (JSON.parse(state) as SessionState).name;
  if (name !== before) await indexName(db, index, session, name);
}

/** Returns the number of the last entry. */
async function appendEntries(db: Db, target: Target, entries: NewEntry[], staged: number): Promise<number> {
  const { session, epoch } = target;
  const row = await db
    .selectFrom("sessions")
    .select(["sequence", "staged"])
    .where("id", "=", session)
    .where("epoch", "=", epoch)
    .executeTakeFirst();
  if (!row) throw superseded();

  if (row.staged !== staged) {
    if (staged > 0) throw new Error("another process is writing the same session");
    // An earlier long write failed, and left staged rows behind.
    for (const table of ["entries", "items", "documents"] as const) {
      await db.deleteFrom(table).where("session_id", "=", session).where("sequence", ">", row.sequence).execute();
    }
  }
  const last = row.sequence + staged;
  if (entries.length > 0) await insertEntries(db, target, last + 1, entries);
  return last + entries.length;
}

/** One statement for each table, since building a statement costs more than running it. */
async function insertEntries(db: Db, { session, index }: Target, first: number, entries: NewEntry[]): Promise<void> {
  const numbered = entries.map((entry, offset) => ({ ...entry, sequence: first + offset }));
  await db
    .insertInto("entries")
    .values(numbered.map(({ sequence, id, json }) => ({ session_id: session, sequence, id, json })))
    .execute();

  const shown = numbered.flatMap(({ item, text = "", ...entry }) => (item ? { ...entry, item, text } : []));
  if (shown.length === 0) return;
  const items = shown.map(({ id, sequence, item }) => {
    const [cbor, node] = [encodeCbor(item), JSON.stringify(toNode(item))];
    return { session_id: session, id, sequence, parent: item.parent, bytes: cbor.length, node, cbor };
  });
  await db.insertInto("items").values(items).execute();
  await addDocuments(db, index, session, shown);
  for (const value of shown.flatMap(({ values }) => values)) await insertValue(db, session, value);
}

async function insertValue(db: Db, session: string, { id, data }: LargeValue): Promise<void> {
  // The last chunk may be empty, so that every offset up to the value's length has a row.
  for (let chunk = 0; chunk * LIMITS.chunkBytes <= data.length; chunk++) {
    const start = chunk * LIMITS.chunkBytes;
    await db
      .insertInto("large_values")
      .values({ session_id: session, id, chunk, data: data.subarray(start, start + LIMITS.chunkBytes) })
      // An id is a hash of the content, so an existing row has the same data.
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }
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
