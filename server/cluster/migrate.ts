/** Copies a data directory's SQLite database into PostgreSQL, in a transaction that commits only if the two match. */

import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Kysely, sql, type Transaction } from "kysely";
import { FILES } from "../../local/paths.ts";
import { misconfigured } from "../common/errors.ts";
import type { SessionState } from "../common/state.ts";
import { DataDir } from "../data-dir.ts";
import { toDatabaseUrl } from "../options.ts";
import { Conversion } from "../store/conversion.ts";
import { indexSome } from "../store/indexer.ts";
import { withoutNul } from "../store/postgres/nul.ts";
import { connectPostgres, migratePostgres } from "../store/postgres/open.ts";
import { TSVECTOR } from "../store/postgres/tsvector.ts";
import { indexName } from "../store/search.ts";
import { connectSqlite } from "../store/sqlite/open.ts";
import type { Tables } from "../store/tables.ts";
import { TOKEN_SETTING } from "./cluster.ts";

type Row = Record<string, unknown>;
type Database = Kysely<Tables>;

/** Each table with its key columns. A table comes after the tables that it refers to. */
const TABLES = {
  sessions: ["id"],
  packs: ["session_id", "sequence"],
  entries: ["session_id", "sequence"],
  large_values: ["session_id", "id", "chunk"],
  queue: ["session_id", "id"],
  open_calls: ["session_id", "id"],
  receipts: ["scope", "key"],
  links: ["id"],
  link_tokens: ["hash"],
  records: ["session_id", "kind", "id"],
  devices: ["id"],
  subscriptions: ["id"],
  secrets: ["name"],
  workspaces: ["path"],
  users: ["id"],
  domains: ["domain"],
  shares: ["session_id", "user_id"],
  usage: ["user_id", "day", "model"],
  audit: ["id"],
} satisfies Partial<Record<keyof Tables, string[]>>;

/** A server that was tried out on the new database may have written to these, though it left no session. */
const REPLACED = ["subscriptions", "devices", "secrets", "workspaces", "users", "domains", "usage", "audit"] as const;

const BATCH_ROWS = 100;

export type Progress = (table: string, done: number, total: number) => void;

/** Resolves with the number of sessions. The data directory keeps all that it holds. */
export async function migrateToPostgres(path: string, given: string, progress: Progress): Promise<number> {
  const url = toDatabaseUrl(given, "--to");
  if (!existsSync(join(path, FILES.database)))
    throw misconfigured(`There is no database in ${path}. Check --data-dir.`);
  const dataDir = DataDir.take(path);
  const target = connectPostgres(url);
  let source: Database | undefined;
  try {
    source = await connectSqlite(join(path, FILES.database));
    await migratePostgres(url);
    const conversion = new Conversion(source, (done, total) => progress("converting sessions", done, total));
    let converting = await conversion.start();
    while (converting) converting = await conversion.step();
    return await copyAll(source, target, dataDir.ownerToken(), progress);
  } finally {
    await Promise.all([source?.destroy(), target.destroy()]);
    dataDir.release();
  }
}

function copyAll(source: Database, target: Database, ownerToken: string, progress: Progress): Promise<number> {
  return target.transaction().execute(async (copy) => {
    await sql`lock table sessions in exclusive mode`.execute(copy);
    if ((await count(copy, "sessions")) > 0)
      throw misconfigured("That database already has sessions. Migrate into an empty one.");
    for (const table of REPLACED) await copy.deleteFrom(table).execute();
    for (const table of Object.keys(TABLES) as (keyof typeof TABLES)[]) await copyTable(source, copy, table, progress);
    await rebuildIndex(copy, progress);

    const token = { name: TOKEN_SETTING, value: ownerToken };
    await copy
      .insertInto("settings")
      .values(token)
      .onConflict((conflict) => conflict.column("name").doUpdateSet(token))
      .execute();
    return count(copy, "sessions");
  });
}

async function copyTable(
  source: Database,
  copy: Database,
  table: keyof typeof TABLES,
  progress: Progress,
): Promise<void> {
  const total = await count(source, table);
  let [done, sum] = [0, 0n];
  for await (const rows of batchesOf(source, table)) {
    await copy
      .insertInto(table)
      .values(rows as never)
      .execute();
    for (const row of rows) sum += digestOf(row);
    done += rows.length;
    progress(table, done, total);
  }
  // The two databases sort text differently, so the check is a sum of digests, which does not depend on the order.
  for await (const rows of batchesOf(copy, table)) {
    for (const { owner, last_write, ...row } of rows) sum -= digestOf(row);
  }
  if (sum !== 0n) throw new Error(`The copy of ${table} differs from the original, so nothing was migrated.`);
}

/** SQLite's index keeps no text, so the items are indexed again. */
async function rebuildIndex(copy: Transaction<Tables>, progress: Progress): Promise<void> {
  await copy.updateTable("sessions").set({ indexed_to: 0 }).execute();
  const visible = copy.selectFrom("sessions").where("hidden", "=", 0);
  const sessions = await visible.select(["id", "family", "state"]).orderBy("updated_at").execute();
  for (const [done, { id, family, state }] of sessions.entries()) {
    await indexName(copy, { session: id, family, index: TSVECTOR }, (JSON.parse(state) as SessionState).name);
    let hasMore = true;
    while (hasMore) hasMore = await indexSome(copy, TSVECTOR, id);
    progress("search index", done + 1, sessions.length);
  }
}

async function* batchesOf(db: Database, table: keyof typeof TABLES): AsyncGenerator<Row[]> {
  const key = sql.join(TABLES[table].map((column) => sql.ref(column)));
  let last: Row | undefined;
  do {
    const after = last ? sql`where (${key}) > (${sql.join(TABLES[table].map((column) => last?.[column]))})` : sql``;
    const { rows } =
      await sql<Row>`select * from ${sql.table(table)} ${after} order by ${key} limit ${BATCH_ROWS}`.execute(db);
    if (rows.length > 0) yield rows;
    last = rows[BATCH_ROWS - 1];
  } while (last);
}

async function count(db: Database, table: keyof Tables): Promise<number> {
  const { rows } = await sql<{ count: number }>`select count(*) as count from ${sql.table(table)}`.execute(db);
  return rows[0]?.count ?? 0;
}

function digestOf(row: Row): bigint {
  const hash = createHash("sha256");
  for (const column of Object.keys(row).sort()) {
    const value = row[column];
    // PostgreSQL stores a stand-in for a NUL in a key, so the digest uses the stand-in on both sides.
    hash.update(value instanceof Uint8Array ? value : JSON.stringify(withoutNul(value))).update("\n");
  }
  return BigInt(`0x${hash.digest("hex")}`);
}
