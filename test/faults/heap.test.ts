import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openSqlite } from "../../server/store/sqlite/open.ts";
import { spawnServer } from "../support/command.ts";
import { openRpc } from "../support/dialects.ts";
import { temporaryDirectory } from "../support/files.ts";
import { scriptModel } from "../support/pier.ts";
import { conversation, entry, header, toJsonl, user } from "../support/session-files.ts";
import { BLANK_STATE, query } from "../support/store.ts";
import { ask, lines } from "../support/views.ts";

/** The server itself takes about half of this. */
const SMALL_HEAP = { NODE_OPTIONS: "--max-old-space-size=128" };
const ADVICE = /128 MiB.*--max-old-space-size=256/;
const REFUSAL = { code: "too_large", message: expect.stringMatching(ADVICE) };

const text = (length) => JSON.stringify("x".repeat(length));
const emptyObjects = (count) => `[${"{},".repeat(count - 1)}{}]`;

/** The lines of entries that each hold the JSON `data`. They are not indexed for search, and so are quick to store. */
function holding(data, count) {
  return Array.from({ length: count }, (_, index) => {
    const fields = JSON.stringify(entry("custom", `c${index}`, index === 0 ? null : `c${index - 1}`));
    return `${fields.slice(0, -1)},"data":${data}}`;
  });
}

const fileOf = (id, entries) => toJsonl([header({ id })]) + entries.join("\n");

/** Stores sessions as a server with more memory would have left them. */
async function seed(cwd, sessions) {
  const dataDir = join(process.env.HOME, ".pier");
  mkdirSync(dataDir, { mode: 0o700 });
  const store = await openSqlite(join(dataDir, "pier.db"));
  for (const [id, jsons] of Object.entries(sessions)) {
    const entries = jsons.map((json, index) => ({ id: `c${index}`, json, values: [] }));
    const state = { ...BLANK_STATE, leaf: entries.at(-1).id };
    await store.create({ id, cwd, header: JSON.stringify(header({ id })), createdAt: 1 }, { state, entries, time: 1 });
  }
  await store.close();
}

test("a file that would fill the heap is refused, whatever it holds, and one that is only long is not", async () => {
  const host = await spawnServer([], { env: SMALL_HEAP });
  const client = await host.connect();
  const dense = fileOf("dense", holding(emptyObjects(3_000_000), 1));
  const files = [
    fileOf("one-line", holding(text(40_000_000), 1)),
    toJsonl([header({ version: 1 })]) + '{"type":"a"}\n'.repeat(500_000),
    dense,
  ];
  for (const file of files) await expect(client.import(file)).rejects.toMatchObject(REFUSAL);
  // A repair holds the whole file in memory.
  const twoByte = fileOf("two-byte", holding(`["世",${text(100_000)}]`, 400));
  for (const file of [dense, twoByte])
    await expect(client.import(file, { repair: true })).rejects.toMatchObject(REFUSAL);
  expect(query(host, "select id from sessions union select id from entries")).toEqual([]);

  // What the refused imports left behind is garbage, and must not count.
  expect((await client.import(twoByte)).added).toBe(400);
});

test("a stored session that does not fit is neither loaded nor added to, nor forked if one entry does not, and the others go on", async () => {
  await scriptModel();
  const cwd = temporaryDirectory();
  const [many, one] = [holding(emptyObjects(5000), 400), holding(emptyObjects(3_000_000), 1)];
  await seed(cwd, { many, one, long: holding(`["世",${text(40_000_000)}]`, 1) });
  const host = await spawnServer([], { cwd, env: SMALL_HEAP });
  const client = await host.connect();

  for (const id of ["one", "long"]) await expect(client.fork(id)).rejects.toMatchObject(REFUSAL);
  await expect((await client.attach("many")).prompt("Go")).rejects.toMatchObject(REFUSAL);
  await expect(client.import(toJsonl([header({ id: "one" }), user("new", null)]))).rejects.toMatchObject(REFUSAL);
  const rpc = await openRpc(host, "?session=one");
  expect(await rpc.request("get_entries")).toMatchObject({ success: false, error: expect.stringMatching(ADVICE) });
  expect(query(host, "select session_id as id, count(*) as entries from entries group by 1 order by 1")).toEqual([
    { id: "long", entries: 1 },
    { id: "many", entries: 400 },
    { id: "one", entries: 1 },
  ]);

  const fork = await client.fork("many");
  expect(query(host, "select count(*) as n from entries where session_id = ?", fork.id)).toEqual([{ n: 400 }]);
  await client.import(toJsonl([header({ cwd }), ...conversation(2)]));
  const small = await client.fork(header().id);
  await ask(small, "Still here");
  expect(lines(small).at(-1)).toBe("assistant: echo: Still here");
});
