/** Opens the store on Node's own SQLite. */

import { DatabaseSync, type SQLInputValue, type StatementSync } from "node:sqlite";
import { Kysely, type SqliteDatabase, SqliteDialect, type SqliteStatement } from "kysely";
import type { Dialect, Transact } from "../dialect.ts";
import { migrate, schemaVersion } from "../migrations.ts";
import { FTS5 } from "../search.ts";
import { SqlStore } from "../sql-store.ts";
import type { Store } from "../store.ts";
import type { Tables } from "../tables.ts";
import { isDiskError, type SqliteFile, SqliteFileStore } from "./file-store.ts";
import { inGroups, oneByOne } from "./group-commit.ts";
import { Reserve } from "./reserve.ts";

/**
 * `synchronous` makes a commit survive power loss; macOS needs `fullfsync` for that too. `secure_delete` overwrites a
 * deleted row wherever that costs no extra write. `journal_size_limit` cuts the write-ahead log back to its usual size
 * after a large write. `temp_store` and `cache_size` keep a long write's undo log and pages in memory until it commits.
 */
const SETTINGS = `
  PRAGMA journal_mode = WAL;
  PRAGMA synchronous = FULL;
  PRAGMA fullfsync = ON;
  PRAGMA foreign_keys = ON;
  PRAGMA secure_delete = FAST;
  PRAGMA journal_size_limit = 8388608;
  PRAGMA temp_store = MEMORY;
  PRAGMA cache_size = -8192;
`;

export async function openSqlite(path: string, warn: SqliteFile["warn"] = () => {}): Promise<Store> {
  if (path === ":memory:") {
    const db = await connectSqlite(path);
    return new SqlStore(db, dialectOf(db, oneByOne(db)), warn);
  }
  const file: SqliteFile = { path, reserve: reserveFor(path), diskFailed: false, warn };
  const db = await connectSqlite(path, (error) => {
    file.diskFailed ||= isDiskError(error);
  });
  return new SqliteFileStore(db, dialectOf(db, inGroups(db)), file);
}

export function reserveFor(database: string): Reserve {
  return new Reserve(`${database}-reserve`);
}

/** @param failed Called with the error of each write that fails. */
export async function connectSqlite(path: string, failed?: (error: unknown) => void): Promise<Kysely<Tables>> {
  const connection = new DatabaseSync(path, { timeout: 1000 });
  const db = new Kysely<Tables>({ dialect: new SqliteDialect({ database: adapt(connection, failed) }) });
  try {
    // The version is checked first, because even applying the settings writes to the file.
    const version = await schemaVersion(db, "sqlite");
    // `auto_vacuum` lets the file shrink. Once there are tables, only a rewrite can turn it on.
    if (version === 0) connection.exec("PRAGMA auto_vacuum = INCREMENTAL");
    connection.exec(SETTINGS);
    await db.transaction().execute((transaction) => migrate(transaction, version, "sqlite"));
    return db;
  } catch (error) {
    connection.close();
    throw error;
  }
}

function dialectOf(db: Kysely<Tables>, transact: Transact): Dialect {
  return {
    kind: "sqlite",
    transact,
    index: FTS5,
    consistently: (read) => db.transaction().execute(read),
    retrying: (work) => work(),
    abandonedAfterMs: 0,
  };
}

/** Gives node:sqlite the shape of better-sqlite3, which is what Kysely's dialect drives. */
function adapt(connection: DatabaseSync, failed?: (error: unknown) => void): SqliteDatabase {
  const statements = new Map<string, SqliteStatement>();
  return {
    get inTransaction(): boolean {
      return connection.isTransaction;
    },
    close: () => connection.close(),
    prepare(sql: string): SqliteStatement {
      const statement = statements.get(sql) ?? adaptStatement(connection.prepare(sql), failed);
      statements.set(sql, statement);
      return statement;
    },
  };
}

function adaptStatement(statement: StatementSync, failed?: (error: unknown) => void): SqliteStatement {
  return {
    reader: statement.columns().length > 0,
    all: (parameters) => statement.all(...(parameters as SQLInputValue[])),
    // Every transaction ends with a call to `run`, so a full disk shows up here at the latest.
    run(parameters) {
      try {
        return statement.run(...(parameters as SQLInputValue[]));
      } catch (error) {
        failed?.(error);
        throw error;
      }
    },
    iterate: (parameters) => statement.iterate(...(parameters as SQLInputValue[])),
  };
}
