/** The numbered steps that bring a database to the current schema. A released step is never edited. */

import { type ColumnDefinitionBuilder, type CreateTableBuilder, type Kysely, sql, type Transaction } from "kysely";
import { PierError } from "../../protocol/errors.ts";
import type { DatabaseKind } from "./dialect.ts";
import { shutOutOlderNodes } from "./older-nodes.ts";
import type { Tables } from "./tables.ts";

type Database = Kysely<Tables>;

const required = (column: ColumnDefinitionBuilder): ColumnDefinitionBuilder => column.notNull();

/** A table whose rows have a session and an id, and are deleted with their session. */
function sessionTable(db: Database, name: string): CreateTableBuilder<string, string> {
  return db.schema
    .createTable(name)
    .addColumn("session_id", "text", (column) => column.notNull().references("sessions.id").onDelete("cascade"))
    .addColumn("id", "text", required);
}

async function createSessions(db: Database, kind: DatabaseKind): Promise<void> {
  const bytes = kind === "sqlite" ? "blob" : "bytea";
  await db.schema
    .createTable("sessions")
    .addColumn("id", "text", (column) => column.primaryKey().notNull())
    .addColumn("cwd", "text", required)
    .addColumn("header", "text", required)
    .addColumn("epoch", "integer", required)
    .addColumn("state", "text", required)
    .addColumn("running", "integer", required)
    .addColumn("archived", "integer", required)
    .addColumn("sequence", "integer", required)
    .addColumn("staged", "integer", required)
    .addColumn("hidden", "integer", required)
    .addColumn("created_at", "bigint", required)
    .addColumn("updated_at", "bigint", required)
    .addColumn("alive_at", "bigint", required)
    .addColumn("interrupted_at", "bigint")
    .execute();
  await db.schema
    .createIndex("sessions_by_change")
    .on("sessions")
    .columns(["hidden", "archived", "updated_at", "id"])
    .execute();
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
    .addColumn("node", "text", required)
    .addColumn("cbor", bytes, required)
    .addPrimaryKeyConstraint("items_key", ["session_id", "id"])
    .addUniqueConstraint("items_sequence", ["session_id", "sequence"])
    .execute();
  await db.schema.createIndex("items_by_parent").on("items").columns(["session_id", "parent", "sequence"]).execute();
  await sessionTable(db, "large_values")
    .addColumn("chunk", "integer", required)
    .addColumn("data", bytes, required)
    .addPrimaryKeyConstraint("large_values_key", ["session_id", "id", "chunk"])
    .execute();
  await sessionTable(db, "queue")
    .addColumn("sequence", "integer", required)
    .addColumn("started", "integer", required)
    .addColumn("summary", "text", required)
    .addColumn("prompt", bytes, required)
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

async function createLinks(db: Database): Promise<void> {
  await sessionTable(db, "links")
    .addColumn("json", "text", required)
    .addColumn("expires_at", "bigint")
    .addPrimaryKeyConstraint("links_key", ["id"])
    .execute();
  await db.schema.createIndex("links_by_session").on("links").columns(["session_id", "id"]).execute();
  await db.schema
    .createTable("link_tokens")
    .addColumn("hash", "text", (column) => column.primaryKey().notNull())
    .addColumn("link_id", "text", (column) => column.notNull().references("links.id").onDelete("cascade"))
    .execute();
  await db.schema.createIndex("link_tokens_by_link").on("link_tokens").column("link_id").execute();
}

async function createSearch(db: Database, kind: DatabaseKind): Promise<void> {
  await sessionTable(db, "documents")
    .addColumn("number", kind === "sqlite" ? "integer" : "bigserial", (column) => column.primaryKey())
    .addColumn("sequence", "integer", required)
    .addUniqueConstraint("documents_key", ["session_id", "id"])
    .execute();
  if (kind === "postgres") return createVectors(db);
  await sql`
    create virtual table words
    using fts5(scope, text, content = '', contentless_delete = 1, tokenize = 'unicode61 remove_diacritics 2')
  `.execute(db);
  await sql`
    create trigger documents_deleted after delete on documents
    begin delete from words where rowid = old.number; end
  `.execute(db);
}

async function createVectors(db: Database): Promise<void> {
  await db.schema
    .createTable("words")
    .addColumn("rowid", "bigint", (column) => column.primaryKey().references("documents.number").onDelete("cascade"))
    .addColumn("scope", "text", required)
    .addColumn("text", sql`tsvector`, required)
    .execute();
  await db.schema.createIndex("words_by_word").on("words").using("gin").column("text").execute();
}

async function createRecords(db: Database): Promise<void> {
  await sessionTable(db, "records")
    .addColumn("kind", "text", required)
    .addColumn("sequence", "bigint", required)
    .addColumn("tag", "text", required)
    .addColumn("json", "text", required)
    .addPrimaryKeyConstraint("records_key", ["session_id", "kind", "id"])
    .execute();
  await db.schema.createIndex("records_in_order").on("records").columns(["session_id", "kind", "sequence"]).execute();
  await db.schema.createIndex("records_by_tag").on("records").columns(["kind", "tag", "sequence"]).execute();
}

/** A SQLite database has one process, which a file lock decides. */
async function createCluster(db: Database, kind: DatabaseKind): Promise<void> {
  if (kind === "sqlite") return;
  await db.schema.alterTable("sessions").addColumn("owner", "text").addColumn("last_write", "text").execute();
  await db.schema
    .createTable("nodes")
    .addColumn("id", "text", (column) => column.primaryKey())
    .addColumn("lease_ends", "timestamptz", required)
    .execute();
  await db.schema
    .createTable("settings")
    .addColumn("name", "text", (column) => column.primaryKey())
    .addColumn("value", "text", required)
    .execute();
}

async function createDevices(db: Database): Promise<void> {
  const key = (column: ColumnDefinitionBuilder): ColumnDefinitionBuilder => column.primaryKey().notNull();
  await db.schema
    .createTable("devices")
    .addColumn("id", "text", key)
    .addColumn("hash", "text", (column) => column.notNull().unique())
    .addColumn("issuer", "text", required)
    .addColumn("name", "text", required)
    .addColumn("created_at", "bigint", required)
    .addColumn("used_at", "bigint", required)
    .execute();
  await db.schema
    .createTable("pairings")
    .addColumn("hash", "text", key)
    .addColumn("issuer", "text", required)
    .addColumn("device_id", "text", (column) => column.references("devices.id").onDelete("cascade"))
    .addColumn("expires_at", "bigint", required)
    .execute();
  await db.schema
    .createTable("subscriptions")
    .addColumn("id", "text", key)
    .addColumn("issuer", "text")
    .addColumn("device_id", "text", (column) => column.references("devices.id").onDelete("cascade"))
    .addColumn("link_id", "text", (column) => column.references("links.id").onDelete("cascade"))
    .addColumn("renewed_at", "bigint", required)
    .addColumn("json", "text", required)
    .execute();
  for (const column of ["issuer", "device_id", "link_id"]) {
    await db.schema.createIndex(`subscriptions_by_${column}`).on("subscriptions").column(column).execute();
  }
  await db.schema.createTable("secrets").addColumn("name", "text", key).addColumn("value", "text", required).execute();
  await db.schema.createTable("workspaces").addColumn("path", "text", key).execute();
}

async function createAccounts(db: Database): Promise<void> {
  const key = (column: ColumnDefinitionBuilder): ColumnDefinitionBuilder => column.primaryKey().notNull();
  const unique = (column: ColumnDefinitionBuilder): ColumnDefinitionBuilder => column.unique();
  await db.schema
    .createTable("users")
    .addColumn("id", "text", key)
    .addColumn("name", "text", required)
    .addColumn("name_key", "text", unique)
    .addColumn("email", "text", unique)
    .addColumn("subject", "text", unique)
    .addColumn("removed", "integer", required)
    .addColumn("revision", "integer", required)
    .addColumn("created_at", "bigint", required)
    .addColumn("rights", "text", required)
    .execute();
  await db.schema
    .createTable("domains")
    .addColumn("domain", "text", key)
    .addColumn("rights", "text", required)
    .execute();
  await db.schema.alterTable("devices").addColumn("token_limits", "text").execute();
  await db.schema.createIndex("devices_by_issuer").on("devices").column("issuer").execute();
  await db.schema.alterTable("links").addColumn("user_id", "text").execute();
  await db.schema.createIndex("links_by_user").on("links").column("user_id").execute();

  const sessions = db.schema.alterTable("sessions");
  await sessions.addColumn("user_id", "text", (column) => column.notNull().defaultTo("")).execute();
  await sessions.addColumn("made_for", "text", (column) => column.notNull().defaultTo("")).execute();
  await sessions.addColumn("team_role", "text").execute();
  await sessions.addColumn("project", "text").execute();
  const inOrder = ["hidden", "archived", "updated_at", "id"];
  await db.schema
    .createIndex("sessions_by_user")
    .on("sessions")
    .columns(["user_id", ...inOrder])
    .execute();
  await db.schema
    .createIndex("sessions_of_team")
    .on("sessions")
    .columns(inOrder)
    .where(sql.ref("team_role"), "is not", null)
    .execute();
  await db.schema
    .createTable("shares")
    .addColumn("session_id", "text", (column) => column.notNull().references("sessions.id").onDelete("cascade"))
    .addColumn("user_id", "text", required)
    .addColumn("role", "text", required)
    .addPrimaryKeyConstraint("shares_key", ["session_id", "user_id"])
    .execute();
  await db.schema.createIndex("shares_by_user").on("shares").column("user_id").execute();

  let usage: CreateTableBuilder<string, string> = db.schema.createTable("usage");
  for (const name of ["user_id", "day", "model"]) usage = usage.addColumn(name, "text", required);
  for (const name of ["input", "output", "cache_read", "cache_write", "cost"]) {
    usage = usage.addColumn(name, "double precision", required);
  }
  await usage.addPrimaryKeyConstraint("usage_key", ["user_id", "day", "model"]).execute();
  await db.schema.createIndex("usage_by_day").on("usage").column("day").execute();

  await db.schema
    .createTable("audit")
    .addColumn("id", "text", key)
    .addColumn("time", "bigint", required)
    .addColumn("json", "text", required)
    .execute();
  await db.schema.createIndex("audit_by_time").on("audit").columns(["time", "id"]).execute();
}

/**
 * By default SQLite rewrites a part of the search index each time that a tenth of it has been deleted, so a long
 * session's deletion would rewrite it many times. The whole index is merged after a deletion anyway.
 */
async function stopMergingOnDelete(db: Database, kind: DatabaseKind): Promise<void> {
  if (kind === "sqlite") await sql`insert into words (words, rank) values ('deletemerge', 0)`.execute(db);
}

/** This only makes room for packs. `Conversion` moves the entries into them, while the server runs. */
async function createPacks(db: Database, kind: DatabaseKind): Promise<void> {
  await db.schema.alterTable("entries").renameTo("old_entries").execute();
  await db.schema.alterTable("items").renameTo("old_items").execute();
  await db.schema
    .createTable("packs")
    .addColumn("session_id", "text", (column) => column.notNull().references("sessions.id").onDelete("cascade"))
    .addColumn("sequence", "integer", required)
    .addColumn("count", "integer", required)
    .addColumn("length", "integer", required)
    .addColumn("data", kind === "sqlite" ? "blob" : "bytea", required)
    .addPrimaryKeyConstraint("packs_key", ["session_id", "sequence"])
    .execute();
  await sessionTable(db, "entries")
    .addColumn("sequence", "integer", required)
    .addColumn("parent", "text")
    .addColumn("parent_sequence", "integer", required)
    .addColumn("bytes", "integer")
    .addColumn("node", "text")
    .addColumn("value_ids", "text")
    .addPrimaryKeyConstraint("entries_in_order", ["session_id", "sequence"])
    .addUniqueConstraint("entries_by_id", ["session_id", "id"])
    .execute();
  await db.schema
    .createIndex("items_of_parent")
    .on("entries")
    .columns(["session_id", "parent_sequence", "sequence"])
    .where(sql.ref("bytes"), "is not", null)
    .execute();
  await db.schema
    .alterTable("large_values")
    .addColumn("compressed", "integer", (column) => column.notNull().defaultTo(0))
    .execute();
}

/** Lets a fork use its source's words, and lets the index fall behind a long write. */
async function shareWords(db: Database, kind: DatabaseKind): Promise<void> {
  await db.schema.alterTable("sessions").addColumn("family", "text").execute();
  await db.schema.alterTable("sessions").addColumn("indexed_to", "integer").execute();
  await db.schema
    .createIndex("sessions_to_index")
    .on("sessions")
    .column("updated_at")
    .where(sql.ref("indexed_to"), "is not", null)
    .execute();

  const documents = db.schema.alterTable("documents");
  await documents.addColumn("shared", "bigint").execute();
  await documents
    .addColumn("words_row", "bigint", (column) => {
      const generated = column.generatedAlwaysAs(sql`coalesce(shared, number)`);
      return kind === "sqlite" ? generated : generated.stored();
    })
    .execute();
  await db.schema.createIndex("documents_by_words").on("documents").columns(["words_row", "session_id"]).execute();

  const deleteUnused = sql`
    delete from words
    where rowid = old.words_row and not exists (select 1 from documents where words_row = old.words_row)
  `;
  if (kind === "sqlite") {
    await sql`drop trigger documents_deleted`.execute(db);
    await sql`create trigger documents_deleted after delete on documents begin ${deleteUnused}; end`.execute(db);
    return;
  }
  await db.schema.alterTable("words").dropConstraint("words_rowid_fkey").execute();
  // Without the lock, two deletions at once could each leave the words for the other's document.
  await sql`
    create function delete_unused_words() returns trigger language plpgsql as $$
    begin perform 1 from words where rowid = old.words_row for update; ${deleteUnused}; return null; end $$
  `.execute(db);
  await sql`
    create trigger documents_deleted after delete on documents for each row execute function delete_unused_words()
  `.execute(db);
}

/** Lets a search sort its matches without reading their entries. Existing documents stay as they are. */
async function addDocumentTimes(db: Database): Promise<void> {
  await db.schema.alterTable("documents").addColumn("time", "bigint").execute();
}

export interface Migration {
  run(db: Database, kind: DatabaseKind): Promise<void>;
  /**
   * True if nodes of every earlier release can keep using the database after this step, and this release understands
   * what they write. Otherwise the step runs only once all older nodes have stopped.
   */
  safeBesideOlderNodes?: boolean;
}

/** Step N is at index N - 1. */
export const MIGRATIONS: readonly Migration[] = [
  { run: createSessions },
  { run: createLinks },
  { run: createSearch },
  { run: createRecords },
  { run: createCluster },
  { run: createDevices, safeBesideOlderNodes: true },
  { run: createAccounts, safeBesideOlderNodes: true },
  { run: stopMergingOnDelete, safeBesideOlderNodes: true },
  { run: createPacks },
  { run: shareWords },
  { run: addDocumentTimes, safeBesideOlderNodes: true },
];

/** The step that added the `nodes` table. A database with an earlier schema has no nodes to shut out. */
const FIRST_CLUSTER_SCHEMA = 5;

/** How many steps have been applied. This writes nothing, and throws if the database is newer than this release. */
export async function schemaVersion(db: Database, kind: DatabaseKind): Promise<number> {
  const table =
    kind === "sqlite"
      ? sql`select 1 from sqlite_master where name = 'schema_version'`
      : sql`select 1 from pg_tables where tablename = 'schema_version' and schemaname = current_schema()`;
  if ((await table.execute(db)).rows.length === 0) return 0;

  const { version } = await db.selectFrom("schema_version").select("version").executeTakeFirstOrThrow();
  if (version > MIGRATIONS.length) {
    throw new PierError(
      "bad_configuration",
      `The database was written by a newer Pier (schema ${version}; this release knows ${MIGRATIONS.length}). ` +
        `Upgrade Pier, or use another ${kind === "sqlite" ? "--data-dir" : "--database"}.`,
    );
  }
  return version;
}

/**
 * Runs the steps after `version`. Kysely's own migrator is not used because it has no transaction on SQLite, where a
 * crash could then leave half a step.
 */
export async function migrate(transaction: Transaction<Tables>, version: number, kind: DatabaseKind): Promise<void> {
  if (version === MIGRATIONS.length) return;
  if (version === 0) {
    await transaction.schema.createTable("schema_version").addColumn("version", "integer", required).execute();
    await transaction.insertInto("schema_version").values({ version }).execute();
  }
  const lastUnsafe = MIGRATIONS.findLastIndex((step) => !step.safeBesideOlderNodes) + 1;
  if (kind === "postgres" && version >= FIRST_CLUSTER_SCHEMA && lastUnsafe > version) {
    await shutOutOlderNodes(transaction, lastUnsafe);
  }
  for (const step of MIGRATIONS.slice(version)) await step.run(transaction, kind);
  await transaction.updateTable("schema_version").set({ version: MIGRATIONS.length }).execute();
}
