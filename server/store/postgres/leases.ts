/**
 * Which node owns which session. All times are by PostgreSQL's clock.
 *
 * A node has one lease for all its sessions, so renewing costs the same however many sessions it has. A lease that has
 * ended is never renewed: its node comes back under a new id, owning nothing.
 */

import { type Kysely, type RawBuilder, sql } from "kysely";
import type { Tables } from "../tables.ts";

/** A condition on a row of `sessions`: the session's owner has a lease that has not ended. */
export const hasLease = sql<boolean>`exists (select 1 from nodes where nodes.id = sessions.owner and lease_ends > clock_timestamp())`;

export interface SessionLease {
  id: string;
  cwd: string;
  epoch: number;
  aliveAt: number;
  /** Null if the session has no owner, or the owner's lease has ended. */
  owner: string | null;
}

const LEASE_COLUMNS = [
  "id",
  "cwd",
  "epoch",
  "alive_at as aliveAt",
  sql<string | null>`case when ${hasLease} then owner end`.as("owner"),
] as const;

export class Leases {
  constructor(private readonly db: Kysely<Tables>) {}

  async register(node: string, ms: number): Promise<void> {
    await this.db.deleteFrom("nodes").where("lease_ends", "<", fromNow(0)).execute();
    await this.db
      .insertInto("nodes")
      .values({ id: node, lease_ends: fromNow(ms) })
      .execute();
  }

  /** Says whether the lease was still there to renew. */
  async renew(node: string, ms: number): Promise<boolean> {
    const renewal = this.db
      .updateTable("nodes")
      .set({ lease_ends: fromNow(ms) })
      .where("id", "=", node)
      .where("lease_ends", ">", fromNow(0));
    return (await renewal.executeTakeFirst()).numUpdatedRows > 0;
  }

  async isAlive(node: string): Promise<boolean> {
    const row = this.db.selectFrom("nodes").select("id").where("id", "=", node).where("lease_ends", ">", fromNow(0));
    return (await row.executeTakeFirst()) !== undefined;
  }

  /** Frees all the node's sessions at once. */
  async resign(ids: string[]): Promise<void> {
    await this.db.deleteFrom("nodes").where("id", "in", ids).execute();
  }

  /** Returns the new epoch, or undefined if the session has changed hands since the given lease was read. */
  async take({ id, epoch }: SessionLease, node: string): Promise<number | undefined> {
    const row = await this.db
      .updateTable("sessions")
      .set({ owner: node, epoch: epoch + 1 })
      .where("id", "=", id)
      .where("epoch", "=", epoch)
      .where((session) => session.or([session("owner", "=", node), session.not(hasLease)]))
      .returning("epoch")
      .executeTakeFirst();
    return row?.epoch;
  }

  /** Raises the epoch, so that a revision read from the store is higher than any revision that this owner sent. */
  async release(session: string, epoch: number): Promise<void> {
    await this.db
      .updateTable("sessions")
      .set({ owner: null, epoch: epoch + 1 })
      .where("id", "=", session)
      .where("epoch", "=", epoch)
      .execute();
  }

  /** Leaves out sessions that do not exist. */
  sessionLeases(sessions: string[]): Promise<SessionLease[]> {
    return this.db
      .selectFrom("sessions")
      .select(LEASE_COLUMNS)
      .where(sql<boolean>`id = any(${sessions.filter((id) => !id.includes("\0"))})`)
      .where("hidden", "=", 0)
      .execute();
  }

  /** The sessions with no owner that have work left, or that were interrupted at `since` or later. */
  orphans(since: number): Promise<SessionLease[]> {
    return this.db
      .selectFrom("sessions")
      .select(LEASE_COLUMNS)
      .where((session) => session("running", "=", 1).or("interrupted_at", ">=", since))
      .where("hidden", "=", 0)
      .where((session) => session.not(hasLease))
      .execute();
  }

  /** Reads a setting that the nodes share. The first node to ask for it sets it to `initial`. */
  async setting(name: string, initial: string): Promise<string> {
    const read = this.db.selectFrom("settings").select("value").where("name", "=", name);
    const known = await read.executeTakeFirst();
    if (known) return known.value;
    await this.db
      .insertInto("settings")
      .values({ name, value: initial })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    return (await read.executeTakeFirstOrThrow()).value;
  }

  async changeSetting(name: string, value: string): Promise<void> {
    await this.db.updateTable("settings").set({ value }).where("name", "=", name).execute();
  }
}

function fromNow(ms: number): RawBuilder<Date> {
  return sql`clock_timestamp() + ${ms} * interval '1 millisecond'`;
}
