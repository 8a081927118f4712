/** Opens the store on PostgreSQL. */

import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { Kysely, sql, type Transaction } from "kysely";
import pg from "pg";
import { messageOf, PierError } from "../../../protocol/errors.ts";
import type { Claim, Dialect, Transact } from "../dialect.ts";
import { migrate, schemaVersion } from "../migrations.ts";
import { SqlStore } from "../sql-store.ts";
import { type Store, superseded } from "../store.ts";
import type { Tables } from "../tables.ts";
import type { Warn } from "../upkeep.ts";
import { hasLease } from "./leases.ts";
import { DialectWithoutNul } from "./nul.ts";
import { openPool } from "./pool.ts";
import { TSVECTOR } from "./tsvector.ts";

const RETRY_MS = 100;
const CONNECTIONS = 10;
const MIGRATION_LOCK = 0x70696572;
const DAY_MS = 24 * 60 * 60_000;

/** The classes of SQLSTATE for a broken connection, a server that is stopping or starting, a timeout and a deadlock. */
const TRANSIENT_STATES = /^(08|57014|57P0[1-3]|25P03|25006|53300|40)/;

const TLS_ADVICE =
  "Unlike psql, Pier's driver takes sslmode=prefer, require and verify-ca to mean verify-full: it insists on TLS, and " +
  "checks the certificate and the host name. Add sslrootcert=FILE to the URL to name the certificate's issuer, or use " +
  "sslmode=no-verify to encrypt without checking, or sslmode=disable for a server with no TLS.";

export type Database = Kysely<Tables>;

/** Says whether to try again while the database is unreachable. */
export type Patience = () => boolean;

/** @param timeoutMs How long a query may go unanswered. */
export function connectPostgres(url: string, timeoutMs?: number, max = CONNECTIONS): Database {
  const dialect = new DialectWithoutNul({ pool: () => openPool(url, timeoutMs, max) });
  return new Kysely<Tables>({ dialect });
}

/** Several nodes can safely call this at once. */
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
    throw cause instanceof PierError ? cause : unusable(cause);
  } finally {
    await db.destroy();
  }
}

function unusable(cause: unknown): PierError {
  const reason = messageOf(cause instanceof AggregateError ? cause.errors[0] : cause);
  const advice = /certificate|\bSSL connections/.test(reason) ? TLS_ADVICE : "Check its URL.";
  return new PierError("bad_configuration", `Cannot use the PostgreSQL database (${reason}). ${advice}`, { cause });
}

export function postgresStore(db: Database, patience: Patience = () => false, warn: Warn = () => {}): Store {
  const dialect: Dialect = {
    kind: "postgres",
    transact: fenced(db, patience),
    index: TSVECTOR,
    consistently: (read) => db.transaction().setIsolationLevel("repeatable read").execute(read),
    retrying: (work) => patiently(patience, work),
    abandonedAfterMs: DAY_MS,
  };
  const store = new SqlStore(db, dialect, warn);
  const unwrapped = new Set<string | symbol>(["packs", "entries", "jsonl", "close"]);
  // These methods retry each transaction separately. Retrying the whole call would repeat what is already committed.
  const once = new Set<string | symbol>(["create", "write"]);
  return new Proxy(store, {
    get(_, name) {
      const member: unknown = Reflect.get(store, name);
      if (typeof member !== "function") return member;
      const method = member.bind(store);
      if (unwrapped.has(name)) return method;
      return (...parameters: unknown[]) =>
        patiently(once.has(name) ? () => false : patience, () => method(...parameters));
    },
  });
}

/** Retries for as long as the database is unreachable and `patience` returns true. */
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
  if (error instanceof pg.DatabaseError) return TRANSIENT_STATES.test(error.code ?? "");
  if (error instanceof PierError || !(error instanceof Error)) return false;
  // pg gives its own errors no code.
  return "syscall" in error || error instanceof AggregateError || /connection|timeout/i.test(error.message);
}

function fenced(db: Database, patience: Patience): Transact {
  return (work, claim) => {
    const token = randomUUID();
    let tried = false;
    const landed = async (): Promise<boolean> => {
      // The row lock makes this read wait for an earlier attempt that is still committing.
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

/**
 * Locks the session's row, and checks the epoch and the lease under that lock. So no other node can take the session
 * over before the commit.
 */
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
