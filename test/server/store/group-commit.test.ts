import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { inGroups } from "../../../server/store/sqlite/group-commit.ts";
import { connectSqlite } from "../../../server/store/sqlite/open.ts";

test("a write that fails, or that does not fit on the disk, takes none of its group with it", async () => {
  const db = await connectSqlite(":memory:");
  onTestFinished(() => db.destroy());
  await sql`create table things (id text primary key, data blob)`.execute(db);
  const [{ page_count }] = (await sql`pragma page_count`.execute(db)).rows;
  await sql.raw(`pragma max_page_count = ${page_count + 10}`).execute(db);

  const transact = inGroups(db);
  const put = (id, bytes) => transact((db) => sql`insert into things values (${id}, zeroblob(${bytes}))`.execute(db));
  const outcomes = await Promise.allSettled([put("a", 1), put("a", 2), put("long", 1e6), put("b", 1)]);
  expect(outcomes.map(({ reason }) => reason?.message)).toEqual([
    undefined,
    expect.stringContaining("UNIQUE"),
    expect.stringContaining("full"),
    undefined,
  ]);
  expect((await sql`select id from things`.execute(db)).rows.map(({ id }) => id)).toEqual(["a", "b"]);
});
