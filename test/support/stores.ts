/** The store on each of its databases, with no server around it. */

import { join } from "node:path";
import { afterAll, onTestFinished } from "vitest";
import { encodeCbor } from "../../protocol/index.ts";
import { connectPostgres, migratePostgres, postgresStore } from "../../server/store/postgres/open.ts";
import { openSqlite } from "../../server/store/sqlite/open.ts";
import { temporaryDirectory } from "./files.ts";
import { HAS_SERVICES, startPostgres } from "./services/databases.ts";
import { BLANK_STATE } from "./store.ts";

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

/** Stores the entries as the first release did. The last `staged` of them belong to a write that never finished. */
export async function seedOldRows(store, id, entries, staged = 0) {
  await store.create(
    { id, cwd: "/", header: "{}", createdAt: 1 },
    { state: { ...BLANK_STATE, leaf: entries.at(-1).id, head: entries.at(-1).id }, time: 1 },
  );
  const insert = (table, rows) =>
    store.db
      .insertInto(table)
      .values(rows.map((row) => ({ session_id: id, ...row })))
      .execute();
  // Queued prompts take sequence numbers too, so the entries have gaps between theirs.
  const rows = entries.map((one, index) => ({ ...one, sequence: 2 * index + 1 }));
  await insert(
    "old_entries",
    rows.map(({ id, sequence, json }) => ({ id, sequence, json })),
  );
  await insert(
    "old_items",
    rows.map(({ id, sequence, item }) => ({ id, sequence, bytes: 1, node: "{}", cbor: encodeCbor(item) })),
  );
  for (const value of rows.flatMap(({ values }) => values)) await insert("large_values", [{ ...value, chunk: 0 }]);
  const { sequence } = rows.at(-1 - staged);
  await store.db.updateTable("sessions").set({ sequence, staged }).where("id", "=", id).execute();
}
