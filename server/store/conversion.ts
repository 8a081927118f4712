/**
 * Moves the entries and items of the first release into packs, while the server runs.
 *
 * Each transaction adds some packs and deletes the rows that they replace, so the work can be cut off anywhere, and any
 * number of nodes can share it. A session is converted whole before its transcript is read or written.
 */

import { type Kysely, sql, type Transaction } from "kysely";
import { decodeCbor } from "../../protocol/cbor-decode.ts";
import { messageOf } from "../../protocol/errors.ts";
import type { Item } from "../../protocol/items.ts";
import { inBatches } from "../common/batches.ts";
import { nextTurn } from "../common/clock.ts";
import type { LargeValue, NewEntry } from "../common/entries.ts";
import { toPacks } from "../common/packs/pack.ts";
import { blocksOf } from "./item-text.ts";
import { insertPack, lockSession } from "./packs.ts";
import { storeTimes } from "./search.ts";
import type { Tables } from "./tables.ts";
import { readValue } from "./values.ts";

type Db = Transaction<Tables>;
type OldEntry = NewEntry & { sequence: number };

/** The entries that one transaction converts. */
const STEP_SIZE = { count: 200, length: 256 * 1024 };

export type ConversionProgress = (done: number, total: number) => void;

export class Conversion {
  /** False once the database is known to have no old rows. None are ever added. */
  private needed = true;
  /** The sessions that `step` has yet to convert, with the most recently used at the end. */
  private left: string[] | undefined;
  private total = 0;

  /** @param progress Called at the start, and after each session. It is not called if there is nothing to convert. */
  constructor(
    private readonly db: Kysely<Tables>,
    private readonly progress: ConversionProgress,
  ) {}

  async convert(session: string): Promise<void> {
    while (this.needed && (await this.convertSome(session))) await nextTurn();
  }

  /** Lists the sessions that have old rows, and returns true if there are any. */
  async start(): Promise<boolean> {
    if (this.left) return this.needed;
    // Most databases have no old rows, and asking that first saves reading every session.
    const any = await this.db.selectFrom("old_entries").select("id").limit(1).executeTakeFirst();
    const isOld = sql<boolean>`exists (select 1 from old_entries where session_id = sessions.id)`;
    const oldSessions = this.db.selectFrom("sessions").select("id").where(isOld).orderBy("updated_at");
    const rows = any ? await oldSessions.execute() : [];
    this.left = rows.map(({ id }) => id);
    this.total = rows.length;
    this.needed = rows.length > 0;
    if (this.needed) this.progress(0, this.total);
    return this.needed;
  }

  /** Converts a little more, after `start`. Returns false once everything is converted. */
  async step(): Promise<boolean> {
    const { left = [], total } = this;
    const session = left.at(-1);
    if (session === undefined) return false;
    try {
      if (await this.convertSome(session)) return true;
    } catch (cause) {
      // The others go first from now on, in case the fault is this session's.
      left.unshift(...left.splice(-1));
      throw new Error(`session ${session}: ${messageOf(cause)}`, { cause });
    }
    left.pop();
    this.needed = left.length > 0;
    this.progress(total - left.length, total);
    return this.needed;
  }

  /** Returns false if the session had no old rows. */
  private async convertSome(session: string): Promise<boolean> {
    const old = this.db.selectFrom("old_entries").select("sequence").where("session_id", "=", session);
    if (!(await old.limit(1).executeTakeFirst())) return false;
    await this.db.transaction().execute((transaction) => convertBatch(transaction, session));
    return true;
  }
}

async function convertBatch(db: Db, session: string): Promise<void> {
  const row = await lockSession(db, session);
  if (!row) return;

  const sizes = await db
    .selectFrom("old_entries")
    .select(["sequence", sql<number>`octet_length(json)`.as("length")])
    .where("session_id", "=", session)
    .orderBy("sequence")
    .limit(STEP_SIZE.count)
    .execute();
  const [batch = []] = inBatches(sizes, ({ length }) => length, STEP_SIZE);
  const last = batch.at(-1)?.sequence;
  if (last === undefined) return;

  // Rows past the session's sequence number were staged by a write that never finished. They are only deleted.
  const entries = await readOldRows(db, session, Math.min(last, row.sequence));
  if (last > row.sequence) {
    await db.deleteFrom("documents").where("session_id", "=", session).where("sequence", ">", row.sequence).execute();
  }
  // Deleting comes first, so that the packs fit in the space that it frees. They bring the values back, compressed.
  for (const table of ["old_entries", "old_items"] as const) {
    await db.deleteFrom(table).where("session_id", "=", session).where("sequence", "<=", last).execute();
  }
  for (const { id } of entries.flatMap(({ values }) => values)) {
    await db.deleteFrom("large_values").where("session_id", "=", session).where("id", "=", id).execute();
  }
  const sequences = entries.map(({ sequence }) => sequence);
  for (const pack of toPacks(entries)) await insertPack(db, session, pack, sequences.splice(0, pack.rows.length));
  const items = entries.flatMap(({ item }) => item ?? []);
  await storeTimes(db, session, items);
}

async function readOldRows(db: Db, session: string, last: number): Promise<OldEntry[]> {
  const rows = await db
    .selectFrom("old_entries as entry")
    .leftJoin("old_items as item", (on) =>
      on.onRef("item.session_id", "=", "entry.session_id").onRef("item.id", "=", "entry.id"),
    )
    .select(["entry.id", "entry.sequence", "json", "cbor"])
    .where("entry.session_id", "=", session)
    .where("entry.sequence", "<=", last)
    .orderBy("entry.sequence")
    .execute();

  const entries: OldEntry[] = [];
  for (const { cbor, ...entry } of rows) {
    const item = cbor ? (decodeCbor(cbor) as Item) : undefined;
    entries.push(item ? { ...entry, item, values: await valuesOf(db, session, item) } : { ...entry, values: [] });
  }
  return entries;
}

async function valuesOf(db: Db, session: string, item: Item): Promise<LargeValue[]> {
  const blocks = await blocksOf(db, session, item, Number.POSITIVE_INFINITY);
  const references = [item.more, ...blocks.map((block) => (block.type === "image" ? block.data : block.full))];
  const values: LargeValue[] = [];
  for (const reference of references) {
    if (!reference) continue;
    const data = await readValue(db, session, reference.id, reference.bytes);
    // A session that is being deleted may have lost its values already.
    if (data.length === reference.bytes) values.push({ id: reference.id, data });
  }
  return values;
}
