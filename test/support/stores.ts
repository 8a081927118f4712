/** The store on each of its databases, with no server around it. */

import { join } from "node:path";
import { afterAll, onTestFinished } from "vitest";
import { connectPostgres, migratePostgres, postgresStore } from "../../server/store/postgres/open.ts";
import { openSqlite } from "../../server/store/sqlite/open.ts";
import { temporaryDirectory } from "./files.ts";
import { HAS_SERVICES, startPostgres } from "./services/databases.ts";

/**
 * Call this at the top of a test file. Each of `databases` makes an empty database, and gives `open`, which opens a
 * store on it. A store has its connection as `db`.
 */
export async function startDatabases() {
  const postgres = HAS_SERVICES && (await startPostgres());
  afterAll(() => postgres?.remove?.());
  const closing = (store) => {
    onTestFinished(() => store.close());
    return store;
  };
  const databases = {
    async SQLite() {
      const path = join(temporaryDirectory(), "pier.db");
      return { path, open: async (warn) => closing(await openSqlite(path, warn)) };
    },
  };
  if (postgres) {
    databases.PostgreSQL = async () => {
      const url = await postgres.newDatabase();
      await migratePostgres(url);
      return { open: async (warn) => closing(postgresStore(connectPostgres(url), undefined, warn)) };
    };
  }
  return { postgres, databases };
}

export function entry(id, parent, text = id, values = []) {
  const item = { id, parent, time: 0, kind: "user", content: [{ type: "text", text }] };
  return { id, json: JSON.stringify({ id, text }), item, values };
}

export async function jsonIn(store, session) {
  return (await Array.fromAsync(store.entries(session))).flat();
}
