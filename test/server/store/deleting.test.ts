import { randomBytes } from "node:crypto";
import { copyFileSync, existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { backUp } from "../../../server/store/sqlite/backup.ts";
import { openSqlite } from "../../../server/store/sqlite/open.ts";
import { spawnServer } from "../../support/command.ts";
import { put, temporaryDirectory } from "../../support/files.ts";
import { scriptModel, startSession } from "../../support/pier.ts";
import { seeded } from "../../support/random.ts";
import { bash } from "../../support/services/model.ts";
import { BLANK_STATE, query } from "../../support/store.ts";
import { ask, textOf, until } from "../../support/views.ts";

const MiB = 2 ** 20;

/** The index stores only what a word does not share with the one before it, so this is what is looked for. */
const markerOf = (id) => `secret${id}secret`;
const wordOf = (id) => `${id}${markerOf(id)}`;

const databaseFiles = (folder) => readdirSync(folder).filter((name) => /\.db(-wal)?$/.test(name));
const filesWith = (folder, text) =>
  databaseFiles(folder).filter((name) => readFileSync(join(folder, name)).includes(text));
const bytesIn = (folder) => databaseFiles(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0);

async function openStore(folder = temporaryDirectory()) {
  const warnings = [];
  const store = await openSqlite(join(folder, "pier.db"), (_, message) => warnings.push(message));
  onTestFinished(() => store.close());
  const write = (id) => ({ state: { ...BLANK_STATE, name: wordOf(id) }, time: 0 });
  let entries = 0;
  return {
    folder,
    store,
    warnings,
    create: (id) => store.create({ id, cwd: "/", header: "{}", createdAt: 0 }, write(id)),
    append(id, repeats, values = []) {
      const text = `${wordOf(id)} `.repeat(repeats);
      const item = { id: `e${++entries}`, parent: null, time: 0, kind: "user", content: [{ type: "text", text }] };
      return store.write(id, 0, { ...write(id), entries: [{ id: item.id, json: text, item, values }] });
    },
  };
}

/** Too large to be rewritten at once. It has the sessions "a" and "b". */
async function openLargeStore() {
  const world = await openStore();
  for (const id of ["a", "b"]) await world.create(id);
  await world.append("a", 10, [{ id: "large", data: randomBytes(8 * MiB) }]);
  await world.append("b", 10, [{ id: "large", data: randomBytes(17 * MiB) }]);
  return world;
}

describe("a deleted session's text", () => {
  test("is nowhere in the database's files, though it shared their pages with other sessions", async () => {
    const { folder, store, create, append, warnings } = await openStore();
    const ids = [..."abcdefghijkl"];
    const random = seeded(1);
    for (const id of ids) await create(id);
    await Promise.all(Array.from({ length: 1500 }, () => append(random.pick(ids), 1 + random() ** 3 * 200)));

    for (const id of ids) {
      expect(filesWith(folder, markerOf(id))).not.toEqual([]);
      await store.delete(id, undefined);
      expect(filesWith(folder, markerOf(id)), id).toEqual([]);
    }
    expect(warnings).toEqual([]);
  });

  test.each([
    ["once it is idle", 1],
    ["that is never idle, in the end", 60],
  ])("leaves a large database %s; its space comes back at once", async (_, busyPeriods) => {
    const { folder, store } = await openLargeStore();
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => vi.useRealTimers());
    await store.delete("a", undefined);
    expect(bytesIn(folder)).toBeLessThan(18 * MiB);

    const searchB = () => store.search({ phrases: [wordOf("b")], prefix: false, among: "items", limit: 5 });
    for (let period = 0; period < busyPeriods; period++) {
      if (period === 0 || period === busyPeriods - 1) expect(filesWith(folder, markerOf("a"))).toContain("pier.db");
      await store.write("b", 0, { state: BLANK_STATE, time: 0 });
      await vi.advanceTimersToNextTimerAsync();
      // A search waits for a rewrite that has begun.
      await searchB();
    }
    if (busyPeriods === 1) {
      expect(filesWith(folder, markerOf("a"))).toContain("pier.db");
      await vi.advanceTimersToNextTimerAsync();
    }
    expect(await searchB()).toMatchObject([{ session: "b" }]);
    expect(filesWith(folder, markerOf("a"))).toEqual([]);
  });

  test("leaves a large database as the server stops or, after a crash, as it starts", async () => {
    const { folder, store } = await openLargeStore();
    await store.delete("a", undefined);
    const crashed = temporaryDirectory();
    copyFileSync(join(folder, "pier.db"), join(crashed, "pier.db"));
    await store.close();
    expect([filesWith(folder, markerOf("a")), filesWith(crashed, markerOf("a"))]).toEqual([[], ["pier.db"]]);

    const restarted = await openStore(crashed);
    await restarted.store.sweep();
    await expect.poll(() => filesWith(crashed, markerOf("a")), { interval: 100 }).toEqual([]);
    expect(restarted.warnings).toEqual(["rewriting the database (18 MiB) to erase deleted text. Commands will wait."]);
  });

  test("is in no later backup, even before the server has erased it", async () => {
    const { folder, store, create, append } = await openLargeStore();
    await store.delete("a", undefined);
    await create("c");
    await append("c", 10);
    // As after a crash in the middle of a deletion.
    const db = new DatabaseSync(join(folder, "pier.db"));
    db.exec("update sessions set hidden = 1 where id = 'c'");
    db.close();

    const backups = temporaryDirectory();
    backUp(join(folder, "pier.db"), join(backups, "copy.db"));
    expect(["a", "b", "c"].map((id) => filesWith(backups, markerOf(id)))).toEqual([[], ["copy.db"], []]);
  });

  test("is erased at the first start, if a release that erased nothing had deleted it", async () => {
    const before = await openStore();
    await before.create("a");
    await before.append("a", 5000);
    await before.store.close();
    const db = new DatabaseSync(join(before.folder, "pier.db"));
    db.exec("pragma auto_vacuum = none; vacuum; delete from sessions");
    db.close();
    expect(filesWith(before.folder, markerOf("a"))).toEqual(["pier.db"]);

    await (await openStore(before.folder)).store.sweep();
    expect(filesWith(before.folder, markerOf("a"))).toEqual([]);
  });
});

test("deleting a session removes its tool output from the temporary folder, and no other session's", async () => {
  const { model, client, session } = await startSession();
  const temporary = temporaryDirectory();
  vi.stubEnv("TMPDIR", temporary);
  onTestFinished(() => vi.unstubAllEnvs());
  model.reply(bash("seq 1 50000"), bash("seq 1 50000; exit 1"));
  await ask(session, "Go");
  await session.shell("seq 1 50000");
  await expect.poll(() => session.view.items.at(-1).kind).toBe("shell");
  expect(readdirSync(temporary)).toHaveLength(3);

  const fork = await client.fork(session.id);
  const others = put(temporary, "pi-bash-0123456789abcdef.log", "another session's");
  model.reply(bash(`ls ${others}`));
  await ask(session, "List");
  await client.delete(fork.id);
  expect(readdirSync(temporary)).toHaveLength(4);
  await client.delete(session.id);
  expect([readdirSync(temporary).length, existsSync(others)]).toEqual([1, true]);
});

test("that includes the output of a call that a crash cut short", async () => {
  const [model, temporary] = [await scriptModel(), temporaryDirectory()];
  const host = await spawnServer([], { env: { TMPDIR: temporary } });
  const client = await host.connect();
  const session = await client.create();
  model.reply(bash("touch running; seq 1 50000; while [ -e running ]; do sleep 0.05; done"));
  await session.prompt("Go");
  await expect.poll(() => query(host, "select json from open_calls")[0]?.json).toContain("pi-bash-");
  await host.stop("SIGKILL");
  await host.start();

  const outputFiles = () => readdirSync(temporary).filter((name) => name.startsWith("pi-bash-"));
  const { items } = await until(session, (view) => view.paused === "interrupted");
  expect(textOf(items.at(-2))).toContain(`Full output: ${join(temporary, outputFiles()[0])}`);
  await client.delete(session.id);
  expect(outputFiles()).toEqual([]);
});
