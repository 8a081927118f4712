import { readFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { describe, expect, onTestFinished, test } from "vitest";
import { LIMITS } from "../../../protocol/index.ts";
import { openSqlite } from "../../../server/store/sqlite.ts";
import { temporaryDirectory } from "../../support/files.ts";
import { BLANK_STATE } from "../../support/store.ts";

const STORES = { SQLite: () => openSqlite(join(temporaryDirectory(), "pier.db")) };

function entry(id, parent, text = id, values = []) {
  const item = { id, parent, time: 0, kind: "user", content: [{ type: "text", text }] };
  return { id, json: JSON.stringify({ id, text }), item, values };
}

function queued(id, text = id) {
  const summary = { id, mode: "followUp", preview: text, images: 0, started: false };
  return { queued: summary, prompt: { id, text, images: [] } };
}

describe.each(Object.keys(STORES))("%s", (kind) => {
  async function open() {
    const store = await STORES[kind]();
    onTestFinished(() => store.close());
    const blank = { state: BLANK_STATE, time: 1 };
    const create = (id, change) => store.create({ id, cwd: "/", header: "{}", createdAt: 1 }, { ...blank, ...change });
    await create("s");
    const epoch = await store.claim("s");
    const write = (change) => store.write("s", epoch, { ...blank, ...change });
    const entries = async () => (await Array.fromAsync(store.entries("s"))).flat().map((json) => JSON.parse(json));
    return { store, create, write, entries };
  }

  test("P8: a write under an old epoch is refused and changes nothing", async () => {
    const { store, write, entries } = await open();
    await store.claim("s");
    await expect(write({ entries: [entry("a", null)], state: { ...BLANK_STATE, name: "late" } })).rejects.toThrow();
    expect(await entries()).toEqual([]);
    expect((await store.read("s")).state.name).toBeNull();
  });

  test("a write that fails part of the way leaves nothing", async () => {
    const { store, write, entries } = await open();
    await write({ enqueue: queued("q") });
    await expect(write({ dequeue: ["q"], entries: [entry("a", null), entry("a", null)] })).rejects.toThrow();
    expect(await entries()).toEqual([]);
    expect((await store.read("s")).queue).toHaveLength(1);
  });

  test("entries come back in the order of appending, across batches", async () => {
    const { write, entries } = await open();
    const ids = Array.from({ length: 1200 }, (_, index) => String((index * 7919) % 1200));
    await write({ entries: ids.map((id) => entry(id, null)) });
    expect((await entries()).map(({ id }) => id)).toEqual(ids);
  });

  test("a page follows parents, on whichever branch it starts", async () => {
    const { store, write } = await open();
    await write({ entries: [entry("a", null), entry("b", "a"), entry("c", "a"), entry("d", "b")] });
    const ids = async (from) => (await store.page("s", from)).map(({ id }) => id).join("");
    expect([await ids("d"), await ids("c"), await ids("x")]).toEqual(["abd", "ac", ""]);
  });

  test("sessions that share ids do not share items or values", async () => {
    const { store, create, write } = await open();
    const values = [{ id: "v", data: Uint8Array.of(1) }];
    await write({ entries: [entry("a", null, "mine", values)] });
    await create("fork", { entries: [entry("a", null, "theirs", values)] });
    await store.delete("s", undefined);

    expect(await store.chunk("s", "v", 0)).toBeUndefined();
    expect([...(await store.chunk("fork", "v", 0))]).toEqual([1]);
    expect((await store.page("fork", "a"))[0].content[0].text).toBe("theirs");
  });

  test("a large value is read in chunks, from any offset", async () => {
    const { store, write } = await open();
    const data = Uint8Array.from({ length: 2 * LIMITS.chunkBytes }, (_, index) => index % 251);
    await write({ entries: [entry("a", null, "a", [{ id: "v", data }])] });
    expect(Buffer.compare(await store.chunk("s", "v", 5), data.subarray(5, LIMITS.chunkBytes))).toBe(0);
    expect(await store.chunk("s", "v", data.length)).toHaveLength(0);
    expect(await store.chunk("s", "v", data.length + 1)).toBeUndefined();
  });

  test("text with NUL, quotes or a lone surrogate comes back whole", async () => {
    const { store, write, entries } = await open();
    const text = "a\0b'); drop table entries; -- \ud800";
    await write({
      entries: [entry("a", null, text)],
      enqueue: queued("q", "x\0y"),
      state: { ...BLANK_STATE, name: text },
    });
    expect((await entries())[0].text).toBe(text);
    expect((await store.list({})).sessions[0].name).toBe(text);
    expect((await store.prompt("s", "q")).text).toBe("x\0y");
  });

  test("the queue keeps its order of arrival", async () => {
    const { store, write } = await open();
    for (const id of ["z", "a", "m"]) await write({ enqueue: queued(id) });
    await write({ dequeue: ["a"], started: new Map([["z", true]]) });
    expect((await store.read("s")).queue).toMatchObject([
      { id: "z", started: true },
      { id: "m", started: false },
    ]);
  });

  test("sessions that changed in the same millisecond are each listed once", async () => {
    const { store, create } = await open();
    for (let index = 0; index < LIMITS.listSessions + 9; index++) await create(`s${index}`);
    const first = await store.list({});
    const second = await store.list({ cursor: first.next });
    expect(new Set([...first.sessions, ...second.sessions].map(({ id }) => id)).size).toBe(LIMITS.listSessions + 10);
    expect(second.sessions).toHaveLength(10);
  });
});

test("a database from a newer release is refused untouched", async () => {
  const file = join(temporaryDirectory(), "pier.db");
  await (await openSqlite(file)).close();
  const db = new DatabaseSync(file);
  db.exec("update schema_version set version = version + 1");
  db.close();
  const before = readFileSync(file);

  await expect(openSqlite(file)).rejects.toThrow("newer Pier");
  expect(readFileSync(file).equals(before)).toBe(true);
});
