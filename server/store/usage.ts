/** What people have spent, and the audit log of what they have done. */

import { type Kysely, type RawBuilder, sql } from "kysely";
import { LIMITS } from "../../protocol/limits.ts";
import type { AuditEvent, UsageRow } from "../../protocol/team.ts";
import { OWNER_TOKEN } from "../common/scope.ts";
import type { Spending } from "../common/state.ts";
import { parseCursor } from "./listing.ts";
import { SqlShares } from "./shares.ts";
import type { Tables } from "./tables.ts";

const DAY_MS = 24 * 60 * 60_000;

/** The name is part of an index, in which PostgreSQL limits the size of a row. */
const MODEL_NAME_LENGTH = 200;

export interface UsageStore {
  /** By day. Without `user`, everybody's. */
  usage(month: string, user: string | undefined): Promise<UsageRow[]>;
  /** The month's cost, by the id of each person who has any. */
  spending(month: string, user?: string): Promise<Map<string, number>>;
  /** Does nothing if the log has an event with that id. */
  addAuditEvent(event: AuditEvent): Promise<void>;
  auditEvents(cursor: string | undefined): Promise<{ events: AuditEvent[]; next: string | null }>;
}

export abstract class SqlUsage extends SqlShares implements UsageStore {
  async usage(month: string, user: string | undefined): Promise<UsageRow[]> {
    const rows = await this.db
      .selectFrom("usage")
      .leftJoin("users", "users.id", "usage.user_id")
      .select(["day", "user_id", "name", "model", "input", "output"])
      .select(["cache_read as cacheRead", "cache_write as cacheWrite", "cost"])
      .where(isOf(month, user))
      .orderBy("day")
      .orderBy("user_id")
      .orderBy("model")
      .execute();
    return rows.map(({ user_id, name, ...row }) => ({
      ...row,
      user: user_id === OWNER_TOKEN ? null : user_id,
      name: name ?? "Owner",
    }));
  }

  async spending(month: string, user?: string): Promise<Map<string, number>> {
    const rows = await this.db
      .selectFrom("usage")
      .select(({ fn }) => ["user_id", fn.sum<number>("cost").as("cost")])
      .where(isOf(month, user))
      .groupBy("user_id")
      .execute();
    return new Map(rows.map(({ user_id, cost }) => [user_id, cost]));
  }

  addAuditEvent(event: AuditEvent): Promise<void> {
    const { id, time } = event;
    return this.db.transaction().execute(async (db) => {
      await db
        .deleteFrom("audit")
        .where("time", "<", time - LIMITS.auditDays * DAY_MS)
        .execute();
      await db
        .insertInto("audit")
        .values({ id, time, json: JSON.stringify(event) })
        .onConflict((conflict) => conflict.doNothing())
        .execute();
    });
  }

  async auditEvents(cursor: string | undefined): Promise<{ events: AuditEvent[]; next: string | null }> {
    let query = this.db
      .selectFrom("audit")
      .select("json")
      .orderBy("time", "desc")
      .orderBy("id", "desc")
      .limit(LIMITS.auditEvents + 1);
    if (cursor !== undefined) query = query.where(sql<boolean>`(time, id) < (${sql.join(parseCursor(cursor))})`);
    const rows = await query.execute();
    const events = rows.slice(0, LIMITS.auditEvents).map(({ json }) => JSON.parse(json) as AuditEvent);
    const last = events.at(-1);
    return { events, next: last && rows.length > events.length ? `${last.time}:${last.id}` : null };
  }
}

/** Adds to the usage of whoever owns the session, inside the caller's transaction. */
export async function addUsage(db: Kysely<Tables>, session: string, spent: Spending, time: number): Promise<void> {
  const { input, output, cacheRead, cacheWrite, cost } = spent.usage;
  const amounts = { input, output, cache_read: cacheRead, cache_write: cacheWrite, cost };
  const sums = Object.keys(amounts).map((name) => [
    name,
    sql`${sql.ref(`usage.${name}`)} + ${sql.ref(`excluded.${name}`)}`,
  ]);
  await db
    .insertInto("usage")
    .values({
      user_id: db.selectFrom("sessions").select("user_id").where("id", "=", session),
      day: new Date(time).toISOString().slice(0, 10),
      model: spent.model.slice(0, MODEL_NAME_LENGTH).toWellFormed(),
      ...amounts,
    })
    .onConflict((conflict) => conflict.columns(["user_id", "day", "model"]).doUpdateSet(Object.fromEntries(sums)))
    .execute();
}

function isOf(month: string, user: string | undefined): RawBuilder<boolean> {
  const isInMonth = sql<boolean>`day between ${`${month}-01`} and ${`${month}-31`}`;
  return user === undefined ? isInMonth : sql`user_id = ${user} and ${isInMonth}`;
}
