/** A pool of connections to PostgreSQL whose time-outs hold on a direct connection, and behind PgBouncer too. */

import { Socket } from "node:net";
import type { PostgresPool, PostgresPoolClient } from "kysely";
import pg from "pg";

const IDLE_MS = 60_000;
/** The SQLSTATE with which PgBouncer refuses a start-up parameter. */
const PROTOCOL_VIOLATION = "08P01";

/** PostgreSQL's own settings, in milliseconds. */
type Timeouts = { statement_timeout: number; idle_in_transaction_session_timeout: number };

/** @param timeoutMs How long a query may go unanswered. A frozen process loses its locks after half this time. */
export async function openPool(url: string, timeoutMs: number | undefined, max: number): Promise<PostgresPool> {
  if (timeoutMs === undefined) return createPool(url, timeoutMs, max);
  const timeouts: Timeouts = {
    // PostgreSQL does not notice a closed connection while it waits for a lock, so it must time out before Pier does.
    statement_timeout: Math.ceil(timeoutMs * 0.8),
    idle_in_transaction_session_timeout: Math.ceil(timeoutMs / 2),
  };

  // Start-up parameters cost no round trip, so they are tried first. A pooler refuses them, or ignores them.
  const direct = createPool(url, timeoutMs, max, timeouts);
  try {
    if (await hasTimeouts(direct, timeouts)) return direct;
  } catch (error) {
    if (!(error instanceof pg.DatabaseError && error.code === PROTOCOL_VIOLATION)) {
      await direct.end();
      throw error;
    }
  }
  await direct.end();
  const pooled = createPool(url, timeoutMs, max);
  return {
    options: pooled.options,
    connect: async () => withLocalTimeouts(await pooled.connect(), timeouts),
    end: () => pooled.end(),
  };
}

function createPool(url: string, timeoutMs: number | undefined, max: number, timeouts?: Timeouts): pg.Pool {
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
    // Shorter than the socket's timeout, so that an idle connection is closed before it counts as silent.
    idleTimeoutMillis: Math.min(timeoutMs ?? IDLE_MS, IDLE_MS) * 0.75,
    ...timeouts,
  });
  // A broken connection also emits an error event, which can be ignored: any query under way is rejected.
  return pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
}

function socketThatGivesUp(afterMs: number): Socket {
  const socket = new Socket();
  return socket.setTimeout(afterMs, () => socket.destroy(new Error("the connection has gone silent")));
}

async function hasTimeouts(pool: pg.Pool, timeouts: Timeouts): Promise<boolean> {
  const { rows } = await pool.query<{ name: keyof Timeouts; setting: string }>(
    "select name, setting from pg_settings where name = any($1)",
    [Object.keys(timeouts)],
  );
  return rows.every(({ name, setting }) => Number(setting) === timeouts[name]);
}

/**
 * A pooler may run each transaction on a different server connection, which it shares with its other clients. So the
 * time-outs are set in every transaction, for that transaction alone, and a lone statement is given a transaction of
 * its own.
 */
function withLocalTimeouts(client: pg.PoolClient, timeouts: Timeouts): PostgresPoolClient {
  const settings = Object.entries(timeouts).map(([name, ms]) => `set local ${name} = ${ms}`);
  let inTransaction = false;

  async function query(sql: string, parameters: unknown[] = []): Promise<pg.QueryResult | undefined> {
    if (/^(begin|start transaction)\b/.test(sql)) {
      inTransaction = true;
      // pg answers several statements with a list of results.
      const results = await client.query([sql, ...settings].join("; "));
      return (results as unknown as pg.QueryResult[])[0];
    }
    if (!inTransaction) return alone(sql, parameters);
    if (sql === "commit" || sql === "rollback") inTransaction = false;
    return client.query(sql, parameters);
  }

  async function alone(sql: string, parameters: unknown[]): Promise<pg.QueryResult | undefined> {
    try {
      await query("begin");
      const result = await query(sql, parameters);
      await query("commit");
      return result;
    } catch (error) {
      // If this fails too, the connection is broken, and the pool drops it.
      if (inTransaction) await query("rollback").catch(() => {});
      throw error;
    }
  }

  // Kysely's type has a second form of `query`, for cursors, which Pier does not use.
  return { query: query as unknown as PostgresPoolClient["query"], release: (destroy) => client.release(destroy) };
}
