/** The move of the first release's rows into packs. `release/stored-data` opens what that release really wrote. */

import { randomBytes } from "node:crypto";
import { dirname, join } from "node:path";
import { sql } from "kysely";
import { describe, expect, test } from "vitest";
import { prepare } from "../../../server/agent/transcript/entries.ts";
import { launch } from "../../support/command.ts";
import { ROOT } from "../../support/files.ts";
import { conversation, user } from "../../support/session-files.ts";
import { BLANK_STATE, query } from "../../support/store.ts";
import { jsonIn, seedOldRows, startDatabases } from "../../support/stores.ts";

const { databases } = await startDatabases();
const blank = { state: BLANK_STATE, time: 1 };

const image = () => ({ type: "image", mimeType: "image/png", data: randomBytes(2000).toString("base64") });
const [long, pictures] = [
  user("long", null, "a long text ".repeat(5000)),
  user("pictures", "long", Array.from({ length: 70 }, image)),
];
const ENTRIES = [long, pictures, ...conversation(450)].map((one) => prepare(one, one.parentId));
const JSONS = ENTRIES.map(({ json }) => json);

async function expectWhole(store, id) {
  expect(await jsonIn(store, id)).toEqual(JSONS);
  expect(await store.page(id, "pictures")).toEqual(ENTRIES.slice(0, 2).map(({ item }) => item));
  for (const value of [ENTRIES[0].values[0], ...ENTRIES[1].values.slice(-2)]) {
    expect(Buffer.compare(await store.chunk(id, value.id, 0), value.data)).toBe(0);
  }
}

describe.each(Object.keys(databases))("%s", (kind) => {
  test("a session is converted when it is first read, written or forked, and the rest in the background", async () => {
    const warnings = [];
    const store = await (await databases[kind]()).open((_, message) => warnings.push(message));
    for (const id of ["read", "forked", "deleted", "unused"]) await seedOldRows(store, id, ENTRIES);
    await seedOldRows(store, "written", ENTRIES, 5);

    await Promise.all([expectWhole(store, "read"), expectWhole(store, "read")]);
    await store.write("written", 0, { ...blank, entries: ENTRIES.slice(-5) });
    const copy = { source: "forked", keep: Uint8Array.from(ENTRIES, () => 1), leaf: ENTRIES.at(-1).id };
    await store.create({ id: "fork", cwd: "/", header: "{}", createdAt: 1 }, blank, undefined, { copy });
    for (const id of ["forked", "deleted"]) await store.delete(id, undefined);
    const unconverted = () => store.db.selectFrom("old_entries").select("session_id").distinct().execute();
    expect(await unconverted()).toEqual([{ session_id: "unused" }]);

    await store.sweep();
    await expect
      .poll(() => warnings)
      .toEqual([
        expect.stringMatching(/^sessions left to convert.*: 1\./),
        expect.stringMatching(/^all sessions have been converted/),
      ]);
    expect([await unconverted(), await store.db.selectFrom("old_items").select("id").execute()]).toEqual([[], []]);
    for (const id of ["written", "fork", "unused"]) await expectWhole(store, id);
  });

  test("a converted item's document gets the item's time", async () => {
    const store = await (await databases[kind]()).open();
    await seedOldRows(store, "s", ENTRIES);
    const documents = ENTRIES.map(({ id }, index) => ({ session_id: "s", id, sequence: 2 * index + 1 }));
    await store.db.insertInto("documents").values(documents).execute();

    await expectWhole(store, "s");
    const rows = await store.db.selectFrom("documents").select("time").orderBy("sequence").execute();
    expect(rows.map(({ time }) => time)).toEqual(ENTRIES.map(({ item }) => item.time));
  });
});

test("a conversion that is killed part of the way goes on from its last transaction", async () => {
  const database = await databases.SQLite();
  const before = await database.open();
  await seedOldRows(before, "s", ENTRIES);
  const endless =
    "with recursive endless (n) as (select 1 union all select n from endless) select count(*) from endless";
  await sql
    .raw(`create trigger hang after delete on old_items when old.sequence > 700 begin select (${endless}); end`)
    .execute(before.db);
  await before.close();

  const script = `
    const { openSqlite } = await import(${JSON.stringify(join(ROOT, "dist/server/store/sqlite/open.js"))});
    await (await openSqlite(${JSON.stringify(database.path)})).sweep();
    setInterval(() => {}, 1000);
  `;
  const converting = launch(process.execPath, ["--input-type=module", "--eval", script]);
  const count = (table) =>
    query({ dataDir: dirname(database.path) }, `select count(*) as count from ${table}`)[0].count;
  await expect.poll(() => count("entries")).toBeGreaterThan(150);
  converting.child.kill("SIGKILL");
  await converting.ended;
  expect([count("old_entries") > 0, count("old_entries") + count("entries")]).toEqual([true, ENTRIES.length]);

  const after = await database.open();
  await sql`drop trigger hang`.execute(after.db);
  await expectWhole(after, "s");
});
