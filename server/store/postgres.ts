/** Opens the store on PostgreSQL. */

import { randomUUID } from "node:crypto";
import { Socket } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import { Kysely, PostgresDialect, sql, type Transaction } from "kysely";
import pg from "pg";
import { messageOf, PierError } from "../../protocol/errors.ts";
import type { Claim, Transact } from "./dialect.ts";
import { hasLease } from "./leases.ts";
import { migrate, schemaVersion } from "./migrations.ts";
import { WITHOUT_NUL } from "./nul.ts";
import { SqlStore } from "./sql-store.ts";
import { type Store, superseded } from "./store.ts";
import type { Tables } from "./tables.ts";
import { TSVECTOR } from "./tsvector.ts";

const RETRY_MS = 100;
const CONNECTIONS = 10;
const IDLE_MS = 60_000;
const MIGRATION_LOCK = 0x70696572;
const DAY_MS = 24 * 60 * 60_000;

/** The classes of SQLSTATE for a broken connection, a server that is stopping or starting, a timeout and a deadlock. */
const PASSING_STATES = /^(08|57014|57P0[1-3]|25P03|25006|53300|40)/;

export type Database = Kysely<Tables>;

/** Says whether to try again while the database is away. */
export type Patience = () => boolean;

/** @param timeoutMs How long a query may go unanswered. A process that freezes holds its locks for half as long. */
export function connectPostgres(url: string, timeoutMs?: number, max = CONNECTIONS): Database {
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const pool = new pg.Pool({
    connectionString: url,
    application_name: "pier",
    max,
    types,
    keepAlive: true,
    connectionTimeoutMillis: timeoutMs ?? 10_000,
    // pg's own timeout would put a connection that has gone silent back in the pool.
    stream: () => socketThatGivesUp(timeoutMs ?? 0),
    // PostgreSQL would not notice the close while it waits for a lock, so it has to give up first.
    statement_timeout: timeoutMs && Math.ceil(timeoutMs * 0.8),
    // So that an idle connection is closed before it counts as silent.
    idleTimeoutMillis: Math.min(timeoutMs ?? IDLE_MS, IDLE_MS) * 0.75,
    idle_in_transaction_session_timeout: timeoutMs && Math.ceil(timeoutMs / 2),
  });
  // A connection that breaks says so as an event too. Its query, if it has one, is rejected.
  pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
  return new Kysely<Tables>({ dialect: new PostgresDialect({ pool }), plugins: [WITHOUT_NUL] });
}

function socketThatGivesUp(afterMs: number): Socket {
  const socket = new Socket();
  return socket.setTimeout(afterMs, () => socket.destroy(new Error("the connection has gone silent")));
}

/** Several nodes can do this at once. */
export async function migratePostgres(url: string): Promise<void> {
  const db = connectPostgres(url);
  try {
    await db.transaction().execute(async (transaction) => {
      await sql`select pg_advisory_xact_lock(${MIGRATION_LOCK})`.execute(transaction);
      const { rows } = await sql<{ server_encoding: string }>`show server_encoding`.execute(transaction);
      if (rows[0]?.server_encoding !== "UTF8")
        throw new Error(`its encoding is ${rows[0]?.server_encoding}, and Pier needs UTF8`);
      await migrate(transaction, await schemaVersion(transaction, "postgres"), "postgres");
    });
  } catch (cause) {
    if (cause instanceof PierError) throw cause;
    const reason = messageOf(cause instanceof AggregateError ? cause.errors[0] : cause);
    throw new PierError("bad_configuration", `Cannot use the PostgreSQL database (${reason}). Check its URL.`, {
      cause,
    });
  } finally {
    await db.destroy();
  }
}

export function postgresStore(db: Database, patience: Patience = () => false): Store {
  const store = new SqlStore(db, {
    transact: fenced(db, patience),
    index: TSVECTOR,
    consistently: (read) => db.transaction().setIsolationLevel("repeatable read").execute(read),
    abandonedAfterMs: DAY_MS,
  });
  // A write tries again transaction by transaction, since starting over would repeat what has landed.
  const once = new Set<string | symbol>(["create", "write"]);
  return new Proxy(store, {
    get(_, name) {
      const member: unknown = Reflect.get(store, name);
      if (typeof member !== "function") return member;
      const method = member.bind(store);
      if (name === "entries" || name === "close") return method;
      return (...parameters: unknown[]) =>
        patiently(once.has(name) ? () => false : patience, () => method(...parameters));
    },
  });
}

/** Tries again for as long as the database is away and there is patience. */
export async function patiently<Value>(patience: Patience, attempt: () => Promise<Value>): Promise<Value> {
  while (true) {
    try {
      return await attempt();
    } catch (cause) {
      if (!isOutage(cause)) throw cause;
      if (!patience())
        throw new PierError("unavailable", `PostgreSQL is out of reach (${messageOf(cause)}). Try again soon.`, {
          cause,
        });
      await delay(RETRY_MS);
    }
  }
}

function isOutage(error: unknown): boolean {
  if (error instanceof pg.DatabaseError) return PASSING_STATES.test(error.code ?? "");
  if (error instanceof PierError || !(error instanceof Error)) return false;
  // pg gives its own errors no code.
  return "syscall" in error || error instanceof AggregateError || /connection|timeout/i.test(error.message);
}

function fenced(db: Database, patience: Patience): Transact {
  return (work, claim) => {
    const token = randomUUID();
    let tried = false;
    const landed = async (): Promise<boolean> => {
      // The lock makes it wait for an attempt that is still committing.
      const row = await db
        .selectFrom("sessions")
        .select("last_write")
        .where("id", "=", claim.session)
        .forUpdate()
        .executeTakeFirst();
      return row?.last_write === token;
    };
    return patiently(patience, async () => {
      if (tried && (await landed())) return;
      tried = true;
      await db.transaction().execute(async (transaction) => {
        await work(transaction);
        await fence(transaction, claim, token);
      });
    });
  };
}

/** Locks the session's row and checks the epoch and the lease under that lock, so no takeover can come before the commit. */
async function fence(transaction: Transaction<Tables>, { session, epoch }: Claim, token: string): Promise<void> {
  const { numUpdatedRows } = await transaction
    .updateTable("sessions")
    .set({ last_write: token })
    .where("id", "=", session)
    .where("epoch", "=", epoch)
    .where((row) => row.or([row("owner", "is", null), hasLease]))
    .executeTakeFirst();
  if (numUpdatedRows === 0n) throw superseded();
}
