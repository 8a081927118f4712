/** Opens the store on Node's own SQLite. */

import { DatabaseSync, type SQLInputValue, type StatementSync } from "node:sqlite";
import { Kysely, type SqliteDatabase, SqliteDialect, type SqliteStatement } from "kysely";
import { inGroups, oneByOne } from "./group-commit.ts";
import { migrate, schemaVersion } from "./migrations.ts";
import { FTS5 } from "./search.ts";
import { SqlStore } from "./sql-store.ts";
import type { Store } from "./store.ts";
import type { Tables } from "./tables.ts";

/** `synchronous` makes a commit survive power loss; on macOS that also takes `fullfsync`. */
const SETTINGS = `
  PRAGMA journal_mode = WAL;
  PRAGMA synchronous = FULL;
  PRAGMA fullfsync = ON;
  PRAGMA foreign_keys = ON;
`;

export async function openSqlite(path: string): Promise<Store> {
  const db = await connectSqlite(path);
  return new SqlStore(db, {
    transact: path === ":memory:" ? oneByOne(db) : inGroups(db),
    index: FTS5,
    consistently: (read) => db.transaction().execute(read),
    abandonedAfterMs: 0,
  });
}

export async function connectSqlite(path: string): Promise<Kysely<Tables>> {
  const connection = new DatabaseSync(path, { timeout: 1000 });
  const db = new Kysely<Tables>({ dialect: new SqliteDialect({ database: adapt(connection) }) });
  try {
    // First, because even the settings write to the file.
    const version = await schemaVersion(db, "sqlite");
    connection.exec(SETTINGS);
    await db.transaction().execute((transaction) => migrate(transaction, version, "sqlite"));
    return db;
  } catch (error) {
    connection.close();
    throw error;
  }
}

/** Gives node:sqlite the shape of better-sqlite3, which is what Kysely's dialect drives. */
function adapt(connection: DatabaseSync): SqliteDatabase {
  const statements = new Map<string, SqliteStatement>();
  return {
    get inTransaction(): boolean {
      return connection.isTransaction;
    },
    close: () => connection.close(),
    prepare(sql: string): SqliteStatement {
      const statement = statements.get(sql) ?? adaptStatement(connection.prepare(sql));
      statements.set(sql, statement);
      return statement;
    },
  };
}

function adaptStatement(statement: StatementSync): SqliteStatement {
  return {
    reader: statement.columns().length > 0,
    all: (parameters) => statement.all(...(parameters as SQLInputValue[])),
    run: (parameters) => statement.run(...(parameters as SQLInputValue[])),
    iterate: (parameters) => statement.iterate(...(parameters as SQLInputValue[])),
  };
}
