import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import * as fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { LIMITS } from "../../../protocol/index.ts";
import { hash } from "../../../server/common/bytes.ts";
import { compress, withDecompressed } from "../../../server/common/packs/values.ts";
import { Background } from "../../../server/store/background.ts";
import { BLANK_STATE, watchQueries } from "../../support/store.ts";
import { entry, jsonIn, startDatabases } from "../../support/stores.ts";

const { databases } = await startDatabases();
const blank = { state: BLANK_STATE, time: 1 };

const numbered = (count, textOf = (index) => `word${index}`) =>
  Array.from({ length: count }, (_, index) => entry(`e${index}`, index ? `e${index - 1}` : null, textOf(index)));

function withImage(id, parent) {
  const data = randomBytes(LIMITS.chunkBytes + 1000);
  const { item } = entry(id, parent);
  const value = { id: hash(data), data };
  item.content.push({ type: "image", mimeType: "image/png", data: { id: value.id, bytes: data.length } });
  return { id, json: JSON.stringify({ id, data: data.toString("base64") }), item, values: [value] };
}

test.each([1, 256 * 1024, 1_000_000])(
  "%i decompressed bytes last until their use ends, and only they are freed",
  async (size) => {
    const [bytes, pooled] = [randomBytes(size), Buffer.from("kept")];
    const lent = await withDecompressed(compress(bytes), async (plain) => {
      await Promise.resolve();
      expect(bytes.equals(plain)).toBe(true);
      return plain;
    });
    expect([lent.length, String(pooled)]).toEqual([0, "kept"]);
  },
);

describe.each(Object.keys(databases))("%s", (kind) => {
  async function open() {
    const database = await databases[kind]();
    const store = await database.open();
    const create = (id, change, history) =>
      store.create({ id, cwd: "/", header: "{}", createdAt: 1 }, { ...blank, ...change }, undefined, history);
    return {
      database,
      store,
      create,
      fork(id, source, all, kept, change) {
        const keep = Uint8Array.from(all, (one) => Number(kept.includes(one)));
        return create(id, change, { copy: { source, keep, leaf: kept.at(-1)?.id ?? null } });
      },
      rows: (table) => store.db.selectFrom(table).selectAll().execute(),
      async find(word, more) {
        const matches = await store.search({ phrases: [word], prefix: false, among: "items", limit: 9, ...more });
        return matches.map(({ session, item }) => `${session} ${item}`);
      },
    };
  }

  test("an entry comes back to the letter, whatever looks like an image in it", async () => {
    const { store, create } = await open();
    const base64 = randomBytes(1501).toString("base64");
    const strings = [
      base64,
      base64.replace(/=+$/, ""),
      `${base64}AAAA`,
      ` ${base64}`,
      "-_".repeat(999),
      "é".repeat(2000),
    ];
    const jsons = [
      ...strings.map((data) => JSON.stringify({ data })),
      JSON.stringify(Array(200).fill({ text: "😀".repeat(300), data: base64 })),
      `\ufeff{"data":"${base64}`,
      `"${"a".repeat(2 * LIMITS.chunkBytes - 2)}"`,
    ];
    await create("s", { entries: jsons.map((json, index) => ({ id: `e${index}`, json, values: [] })) });
    expect(await jsonIn(store, "s")).toEqual(jsons);
    expect((await Array.fromAsync(store.jsonl("s"))).join("")).toBe(`${jsons.join("\n")}\n`);
    expect(await store.entry("s", "e6")).toBe(jsons[6]);
  });

  test("an image is stored once, as bytes, for its entry and its item", async () => {
    const { store, create, rows } = await open();
    const picture = withImage("a", null);
    await create("s", { entries: [picture] });
    const stored = [...(await rows("packs")), ...(await rows("large_values"))];
    expect(stored.reduce((total, { data }) => total + data.length, 0)).toBeLessThan(
      picture.values[0].data.length + 500,
    );
    expect(await store.entry("s", "a")).toBe(picture.json);
  });

  test("a fork has just the chosen entries, however they lie in packs, and goes on after them", async () => {
    const { store, create, fork } = await open();
    const all = numbered(260);
    await create("s", { entries: all.slice(0, 250) });
    for (const last of all.slice(250)) await store.write("s", 0, { ...blank, entries: [last] });

    let forks = 0;
    const cut = fc.oneof(fc.constantFrom(0, 100, 200, 250, 260), fc.nat(260));
    const property = fc.asyncProperty(fc.array(cut, { minLength: 4, maxLength: 4 }), async (cuts) => {
      const [id, [a, b, c, d]] = [`fork${++forks}`, cuts.toSorted((x, y) => x - y)];
      const kept = [...all.slice(a, b), ...all.slice(c, d)];
      const own = entry("own", null);
      await fork(id, "s", all, kept, { entries: [own] });
      const expected = [...kept, own];
      expect(await jsonIn(store, id)).toEqual(expected.map(({ json }) => json));
      expect((await store.tree(id)).map((node) => node.id)).toEqual(expected.map((one) => one.id));
      for (const one of expected.slice(-2)) expect(await store.item(id, one.id)).toEqual(one.item);
    });
    await fc.assert(property, { numRuns: 15 });
  });

  test("a fork outlives its source, and the last to be deleted takes what they shared", async () => {
    const { database, store, create, fork, find, rows } = await open();
    const all = [entry("a", null, "shared"), withImage("b", "a"), withImage("c", "a"), entry("d", "a", "xprivatetext")];
    const kept = all.slice(0, 2);
    await create("s", { entries: all });
    const pack = (await rows("packs")).find(({ sequence }) => sequence === all.length);
    await fork("f", "s", all, kept);
    await fork("g", "f", kept, kept);
    expect([await find("shared"), await find("shared", { session: "g" })]).toEqual([["f a", "g a", "s a"], ["g a"]]);
    expect(await find("shared", { after: { session: "f", item: "a" } })).toEqual(["g a", "s a"]);
    expect(await find("shared", { after: { session: "g", item: "a" }, inclusive: true })).toEqual(["g a", "s a"]);
    expect([await find("xprivatetext", { session: "f" }), (await rows("words")).length]).toEqual([[], 4]);

    await store.delete("s", undefined);
    expect(await jsonIn(store, "g")).toEqual(kept.map(({ json }) => json));
    expect([await find("shared", { session: "g" }), (await rows("words")).length]).toEqual([["g a"], 2]);
    expect(await store.chunk("g", all[2].values[0].id, 0)).toBeUndefined();
    if (database.path) {
      const traces = ["privatetext", pack.data, all[2].values[0].data.subarray(100, 140)];
      expect(traces.map((trace) => readFileSync(database.path).includes(trace))).toEqual([false, false, false]);
    }

    await Promise.all(["f", "g"].map((id) => store.delete(id, undefined)));
    for (const table of ["words", "documents", "packs", "entries", "large_values"])
      expect(await rows(table)).toEqual([]);
  });

  test("no fork is made of a source that has been deleted, or replaced by other entries", async () => {
    const { store, create, fork, rows } = await open();
    const all = numbered(3);
    await create("s", { entries: all });
    await store.delete("s", undefined);
    await expect(fork("f", "s", all, all)).rejects.toMatchObject({ code: "not_found" });
    await create("s", { entries: [entry("other", null), ...all] });
    await expect(fork("f", "s", all, all)).rejects.toMatchObject({ code: "not_found" });
    expect(await rows("sessions")).toMatchObject([{ id: "s" }]);
  });

  test("search says that it is behind a long write, and catches up after a restart", async () => {
    const { database, store, create, fork, find } = await open();
    const asleep = vi.spyOn(Background.prototype, "wake").mockImplementation(() => {});
    const all = numbered(4300);
    await create("s", { entries: all });
    await create("other", { entries: numbered(1, () => "elsewhere") });
    await store.write("s", 0, { ...blank, entries: [entry("later", null, "afterwards")] });
    // The fork shares what is indexed so far, and the rest is short enough for it to index at once.
    await fork("f", "s", all, all);
    expect([await find("word1"), await find("word4299"), await find("afterwards")]).toEqual([
      ["f e1", "s e1"],
      ["f e4299"],
      [],
    ]);
    const places = [undefined, "s", "f", "other"].map((session) => store.isIndexing({ session }));
    expect(await Promise.all(places)).toEqual([true, true, false, false]);
    expect(await store.isIndexing({ scope: { owners: ["somebody else"] } })).toBe(false);

    asleep.mockRestore();
    await (await database.open()).sweep();
    await expect
      .poll(() => store.db.selectFrom("sessions").select("id").where("indexed_to", ">=", 0).execute())
      .toEqual([]);
    expect([(await find("word4299")).toSorted(), await find("afterwards")]).toEqual([
      ["f e4299", "s e4299"],
      ["s later"],
    ]);
    expect(await store.isIndexing({})).toBe(false);
  });

  test("an item whose references lead nowhere, or to nonsense, is stored and found by the rest", async () => {
    const { create, find } = await open();
    const odd = entry("a", null, "findable", [{ id: "nonsense", data: Uint8Array.of(0x81, 1) }]);
    odd.item.more = { id: "nonsense", bytes: 2 };
    odd.item.content.push({ type: "text", text: "", full: { id: "missing", bytes: 2 ** 40 } });
    await create("s", { entries: [odd] });
    expect(await find("findable")).toEqual(["s a"]);
  });

  test("small entries with large items do not make a large pack, and an id with a NUL is refused", async () => {
    const { create, rows } = await open();
    await create("s", { entries: numbered(10, () => "x".repeat(40_000)).map((one) => ({ ...one, json: "{}" })) });
    expect((await rows("packs")).map(({ count }) => count)).toEqual(Array(10).fill(1));
    await expect(create("t", { entries: [entry("a\0", null)] })).rejects.toMatchObject({ code: "invalid_request" });
  });
});

test("no read of a session, and no look for what to index, goes through more rows than it needs", async () => {
  const { path, open } = await databases.SQLite();
  const store = await open();
  await store.create({ id: "s", cwd: "/", header: "{}", createdAt: 1 }, { ...blank, entries: numbered(3) });
  const plansOf = async (read) => {
    const watching = watchQueries();
    await read();
    return watching.stop({ dataDir: dirname(path) }).plans.join("\n");
  };
  for (const read of [
    () => store.siblings("s", "e1"),
    () => store.siblings("s", "e0"),
    () => store.pageAfter("s", "e0"),
  ]) {
    expect(await plansOf(read)).toContain("items_of_parent (session_id=? AND parent_sequence=?");
  }
  expect(await plansOf(() => store.storedEntries("s", ["e0", "e1"]))).toContain("(session_id=? AND id=?)");
  for (const place of [{}, { scope: { owners: ["ann"], sharedWith: "ann", team: true } }]) {
    expect(await plansOf(() => store.isIndexing(place))).toMatch(/^SCAN behind USING INDEX sessions_to_index/);
  }
});
