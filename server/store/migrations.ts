/** The numbered steps that bring a database to the current schema. A released step is never edited. */

import type { ColumnDefinitionBuilder, CreateTableBuilder, Kysely } from "kysely";
import { PierError } from "../../protocol/errors.ts";
import type { Tables } from "./tables.ts";

type Database = Kysely<Tables>;

const required = (column: ColumnDefinitionBuilder): ColumnDefinitionBuilder => column.notNull();

/** A table whose rows are named by session and id, and go when their session does. */
function sessionTable(db: Database, name: string): CreateTableBuilder<string, string> {
  return db.schema
    .createTable(name)
    .addColumn("session_id", "text", (column) => column.notNull().references("sessions.id").onDelete("cascade"))
    .addColumn("id", "text", required);
}

async function createSessions(db: Database): Promise<void> {
  await db.schema
    .createTable("sessions")
    .addColumn("id", "text", (column) => column.primaryKey().notNull())
    .addColumn("cwd", "text", required)
    .addColumn("header", "text", required)
    .addColumn("epoch", "integer", required)
    .addColumn("state", "text", required)
    .addColumn("running", "integer", required)
    .addColumn("sequence", "integer", required)
    .addColumn("staged", "integer", required)
    .addColumn("hidden", "integer", required)
    .addColumn("created_at", "bigint", required)
    .addColumn("updated_at", "bigint", required)
    .addColumn("alive_at", "bigint", required)
    .addColumn("interrupted_at", "bigint")
    .execute();
  await db.schema.createIndex("sessions_by_change").on("sessions").columns(["hidden", "updated_at", "id"]).execute();
  await db.schema.createIndex("sessions_running").on("sessions").column("running").execute();
  await db.schema.createIndex("sessions_interrupted").on("sessions").column("interrupted_at").execute();

  await sessionTable(db, "entries")
    .addColumn("sequence", "integer", required)
    .addColumn("json", "text", required)
    .addPrimaryKeyConstraint("entries_key", ["session_id", "sequence"])
    .addUniqueConstraint("entries_id", ["session_id", "id"])
    .execute();
  await sessionTable(db, "items")
    .addColumn("sequence", "integer", required)
    .addColumn("parent", "text")
    .addColumn("bytes", "integer", required)
    .addColumn("cbor", "blob", required)
    .addPrimaryKeyConstraint("items_key", ["session_id", "id"])
    .addUniqueConstraint("items_sequence", ["session_id", "sequence"])
    .execute();
  await sessionTable(db, "large_values")
    .addColumn("chunk", "integer", required)
    .addColumn("data", "blob", required)
    .addPrimaryKeyConstraint("large_values_key", ["session_id", "id", "chunk"])
    .execute();
  await sessionTable(db, "queue")
    .addColumn("sequence", "integer", required)
    .addColumn("started", "integer", required)
    .addColumn("summary", "text", required)
    .addColumn("prompt", "blob", required)
    .addPrimaryKeyConstraint("queue_key", ["session_id", "id"])
    .execute();
  await sessionTable(db, "open_calls")
    .addColumn("position", "integer", required)
    .addColumn("json", "text", required)
    .addPrimaryKeyConstraint("open_calls_key", ["session_id", "id"])
    .execute();

  // Not tied to a session's row: the receipts of `create` and `delete` outlive it.
  await db.schema
    .createTable("receipts")
    .addColumn("scope", "text", required)
    .addColumn("key", "text", required)
    .addColumn("digest", "text", required)
    .addColumn("outcome", "text", required)
    .addPrimaryKeyConstraint("receipts_key", ["scope", "key"])
    .execute();
}

/** Step N is at index N - 1. */
const MIGRATIONS: ((db: Database) => Promise<void>)[] = [createSessions];

/** How many steps the database has had. Only reads, and refuses a database that is ahead of this release. */
export async function schemaVersion(db: Database): Promise<number> {
  const tables = await db.introspection.getTables();
  if (!tables.some((table) => table.name === "schema_version")) return 0;

  const { version } = await db.selectFrom("schema_version").select("version").executeTakeFirstOrThrow();
  if (version > MIGRATIONS.length) {
    throw new PierError(
      "bad_configuration",
      `The database was written by a newer Pier (schema ${version}; this release knows ${MIGRATIONS.length}). ` +
        "Upgrade Pier, or use another --data-dir.",
    );
  }
  return version;
}

/** Runs the steps after `version`. Kysely's migrator uses no transaction on SQLite, so a crash could leave half a step. */
export async function migrate(db: Database, version: number): Promise<void> {
  if (version === MIGRATIONS.length) return;
  await db.transaction().execute(async (transaction) => {
    if (version === 0) {
      await transaction.schema.createTable("schema_version").addColumn("version", "integer", required).execute();
      await transaction.insertInto("schema_version").values({ version }).execute();
    }
    for (const step of MIGRATIONS.slice(version)) await step(transaction);
    await transaction.updateTable("schema_version").set({ version: MIGRATIONS.length }).execute();
  });
}
