import { readFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { describe, expect, onTestFinished, test } from "vitest";
import { LIMITS } from "../../../protocol/index.ts";
import { Leases } from "../../../server/store/postgres/leases.ts";
import { connectPostgres, migratePostgres, postgresStore } from "../../../server/store/postgres/open.ts";
import { openSqlite } from "../../../server/store/sqlite/open.ts";
import { temporaryDirectory } from "../../support/files.ts";
import { queryPostgres } from "../../support/services/databases.ts";
import { startProxy } from "../../support/services/proxy.ts";
import { BLANK_STATE } from "../../support/store.ts";
import { entry, startDatabases } from "../../support/stores.ts";

const { postgres, databases } = await startDatabases();

async function openPostgres() {
  const url = await postgres.newDatabase();
  await Promise.all(Array.from({ length: 4 }, () => migratePostgres(url)));
  return { url, db: connectPostgres(url) };
}

function queued(id, text = id) {
  const summary = { id, mode: "followUp", preview: text, images: 0, started: false };
  return { queued: summary, prompt: { id, text, images: [] } };
}

describe.each(Object.keys(databases))("%s", (kind) => {
  async function open() {
    const store = await (await databases[kind]()).open();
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

  test.each([150, 750])("of two makings of one session, the second begun at entry %i, one lands whole", async (at) => {
    const { store, create } = await open();
    const entries = Array.from({ length: 1000 }, (_, index) => entry(`e${index}`, null));
    let second = null;
    const tripwire = {
      ...entries[at],
      get values() {
        second ??= create("twice", { entries }).catch(({ code }) => code);
        return [];
      },
    };
    const first = await create("twice", { entries: entries.with(at, tripwire) }).catch(({ code }) => code);
    expect([first, await second].toSorted()).toEqual(["busy", undefined]);
    expect((await Array.fromAsync(store.entries("twice"))).flat()).toHaveLength(1000);
  });

  test("entries are read in bounded pieces, whatever their sizes, and come out whole", async () => {
    const { store, write } = await open();
    const sizes = [10, 60_000, 60_000, 60_000, 1_900_000, 10, 262_144];
    const stored = sizes.map((size, index) => ({ id: `e${index}`, json: `"${"a😀é".repeat(size / 7)}"`, values: [] }));
    await write({ entries: stored.concat({ id: "last", json: `"${"b".repeat(1_000_000)}"`, values: [] }) });

    const [batches, pieces] = [await Array.fromAsync(store.entries("s")), await Array.fromAsync(store.jsonl("s"))];
    expect(batches.map((batch) => batch.length)).toEqual([4, 1, 2, 1]);
    expect(batches.flat().slice(0, -1)).toEqual(stored.map(({ json }) => json));
    expect(pieces.join("")).toBe(`${batches.flat().join("\n")}\n`);
    expect(Math.max(...pieces.map((piece) => piece.length))).toBeLessThanOrEqual(256 * 1024);
  });

  test("items are read in the order asked for, with a gap for each that is not there", async () => {
    const { store, write } = await open();
    await write({ entries: [entry("a", null), entry("b", "a")] });
    const wanted = [
      ["s", "b"],
      ["s", "none"],
      ["none", "a"],
      ["s", "a"],
    ];
    const items = await store.items(wanted.map(([session, item]) => ({ session, item })));
    expect(Array.from(items, (item) => item?.id)).toEqual(["b", undefined, undefined, "a"]);
  });

  test("the entries of many small writes are exported as one piece", async () => {
    const { store, write } = await open();
    for (const id of ["a", "b", "c"]) await write({ entries: [{ id, json: `"${id}"`, values: [] }] });
    expect(await Array.fromAsync(store.jsonl("s"))).toEqual(['"a"\n"b"\n"c"\n']);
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

  test("a key with a NUL is stored and found like any other", async () => {
    const { store, write } = await open();
    await write({ receipt: { scope: "s", key: "a\0b", digest: "d", outcome: "done" } });
    expect(await store.receipt("s", "a\0b")).toMatchObject({ outcome: "done" });
    expect([await store.receipt("s", "a"), await store.receipt("s", "ab")]).toEqual([undefined, undefined]);
  });

  test("of writes that are made together, one that fails takes no other with it", async () => {
    const { store, create, write } = await open();
    const outcomes = await Promise.allSettled([
      create("before"),
      write({ entries: [entry("a", null), entry("a", null)] }),
      create("after"),
    ]);
    expect(outcomes.map(({ status }) => status)).toEqual(["fulfilled", "rejected", "fulfilled"]);
    expect([(await store.list({})).sessions.length, await store.item("s", "a")]).toEqual([3, undefined]);
  });

  test("keys, links, open calls and records come back, whatever their ids hold", async () => {
    const { store, write } = await open();
    const record = { session: "s", kind: "k", id: "r", sequence: 1, tag: "t", value: { text: "a\0\ud800" } };
    const call = { id: "c", position: 0, callId: "x\0", name: "n", result: null };
    await write({
      receipt: { scope: "s", key: "a\0b", digest: "d", outcome: "o" },
      records: { put: [record] },
      openCalls: [call],
    });
    expect([
      (await store.receipt("s", "a\0b")).outcome,
      await store.receipt("s", "ab"),
      await store.read("\0"),
    ]).toEqual(["o", undefined, undefined]);
    expect([await store.records({ kind: "k", tag: "t", limit: 9 }), await store.openCalls("s")]).toEqual([
      [record],
      [call],
    ]);

    const link = { id: "l", session: "s", role: "viewer", label: "\0", createdAt: 1, expiresAt: 2 ** 42 };
    await store.addLink(link, undefined);
    await store.addToken("l", "hash");
    expect([await store.linkOf("hash"), await store.links({ now: 5 }), await store.survivors(["l", "m"])]).toEqual([
      link,
      [link],
      ["l"],
    ]);
    await store.delete("s", undefined);
    expect([await store.linkOf("hash"), await store.record(record)]).toEqual([undefined, undefined]);
  });

  test("the tree has every branch, and a page can follow the newest", async () => {
    const { store, write } = await open();
    await write({ entries: [entry("a", null), entry("b", "a"), entry("c", "a"), entry("d", null)] });
    const ids = async (reading) => (await reading).map(({ id }) => id).join("");
    const readings = [
      store.tree("s"),
      store.tree("s", "b"),
      store.siblings("s", "b"),
      store.siblings("s", "a"),
      store.pageAfter("s", "a"),
    ];
    expect(await Promise.all(readings.map(ids))).toEqual(["abcd", "cd", "bc", "ad", "ac"]);
  });

  test("search finds words, phrases, prefixes and names, in any script, and takes no character as syntax", async () => {
    const { store, create, write } = await open();
    const long = `${Array.from({ length: 150_000 }, (_, index) => `w${index}`)
      .join(" ")
      .slice(0, 200_000)} finale`;
    const texts = ["The Café in src/main.ts", "main café", "今天构建失败了", "it's a\0nul & | !:*", long];
    await write({
      entries: texts.map((text, index) => entry(`e${index}`, null, text)),
      state: { ...BLANK_STATE, name: "Named café" },
    });
    await create("other", { entries: [entry("x", null, "café")] });
    const find = async (phrases, more) => {
      const matches = await store.search({ phrases, prefix: false, among: "items", session: "s", limit: 9, ...more });
      return matches.map(({ item }) => item).join();
    };
    expect(
      await Promise.all(
        [["CAFE", "main"], ["main.ts"], ["cafe main"], ["构建"], ["建构"], ["it's", "nul&"], ["finale"], ["caf"]].map(
          (one) => find(one),
        ),
      ),
    ).toEqual(["e1,e0", "e0", "", "e2", "", "e3", "e4", ""]);
    expect(await find(["caf"], { prefix: true, session: undefined })).toBe("x,e1,e0");
    expect(await find(["cafe"], { after: { session: "s", item: "e1" } })).toBe("e0");
    expect(
      (await store.search({ phrases: ["named"], among: "names", limit: 9 })).map(({ session }) => session),
    ).toEqual(["s"]);
  });

  test("a match has its item's time, also if it was indexed before times were kept, and a name has the session's", async () => {
    const { store, write } = await open();
    const entries = [1_800_000_000_000, -5].map((time, index) => {
      const one = entry(`e${index}`, null, "otter\0");
      return { ...one, item: { ...one.item, time } };
    });
    await write({ entries, state: { ...BLANK_STATE, name: "otter" }, time: 77 });
    const times = async (among) =>
      (await store.search({ phrases: ["otter"], among, limit: 9 })).map(({ time }) => time);
    expect([await times("items"), await times("names")]).toEqual([[-5, 1_800_000_000_000], [77]]);

    await store.db.updateTable("documents").set({ time: null }).execute();
    expect(await times("items")).toEqual([-5, 1_800_000_000_000]);
  });

  test("the queue keeps its order of arrival", async () => {
    const { store, write } = await open();
    for (const id of ["z", "a", "m"]) await write({ enqueue: queued(id) });
    await write({ dequeue: ["a"], started: { z: true } });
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

describe.skipIf(!postgres)("PostgreSQL's leases", () => {
  const blank = { state: BLANK_STATE, time: 1 };
  const session = { id: "s", cwd: "/", header: "{}", createdAt: 1 };

  test("P8: one node of several takes a session, and its append is refused once its lease has ended", async () => {
    const { url, db } = await openPostgres();
    const [store, leases] = [postgresStore(db), new Leases(db)];
    onTestFinished(() => store.close());
    await store.create(session, blank);
    const nodes = ["a", "b", "c"];
    for (const node of nodes) await leases.register(node, 60_000);
    const takeAll = async () => {
      const [sessionLease] = await leases.sessionLeases(["s"]);
      return Promise.all(
        nodes.map((node) => (node === sessionLease.owner ? undefined : leases.take(sessionLease, node))),
      );
    };
    const epochs = await takeAll();
    const [epoch, ...others] = epochs.filter(Boolean);
    const owner = nodes[epochs.indexOf(epoch)];
    expect([others, (await takeAll()).filter(Boolean)]).toEqual([[], []]);
    await store.write("s", epoch, { ...blank, entries: [entry("kept", null)] });

    await queryPostgres(url, "update nodes set lease_ends = now() where id = $1", owner);
    await expect(store.write("s", epoch, { ...blank, entries: [entry("late", null)] })).rejects.toMatchObject({
      code: "unavailable",
    });
    expect([await leases.renew(owner, 60_000), (await store.tree("s")).length]).toEqual([false, 1]);
  });

  test("a commit whose answer is lost is found to have landed, and is not made twice", async () => {
    const { url, db } = await openPostgres();
    await db.destroy();
    const proxy = await startProxy({ url });
    const store = postgresStore(connectPostgres(url.replace(/:\d+/, `:${new URL(proxy.url).port}`)), () => true);
    onTestFinished(() => store.close());
    await store.create(session, blank);
    const epoch = await store.claim("s");
    let lost = 0;
    proxy.down = (chunk, forward) => (chunk.includes("COMMIT") && lost++ === 0 ? proxy.cut() : forward(chunk));
    await store.write("s", epoch, { ...blank, entries: [entry("a", null)] });
    expect([lost, (await store.tree("s")).length]).toEqual([1, 1]);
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
