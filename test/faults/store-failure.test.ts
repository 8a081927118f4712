import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { SqlStore } from "../../server/store/sql-store.ts";
import { preloading, spawnServer } from "../support/command.ts";
import { installExtension, put } from "../support/files.ts";
import { http } from "../support/http.ts";
import { scriptModel, startSession } from "../support/pier.ts";
import { bash, call, gate, say } from "../support/services/model.ts";
import { findProgram } from "../support/services/programs.ts";
import { report, SOAKING } from "../support/soak.ts";
import { query } from "../support/store.ts";
import { ask, lines, until } from "../support/views.ts";

const { write } = SqlStore.prototype;

/** Fails the `nth` write from now, and the `length - 1` after it. */
function failWrites(nth, length) {
  const outage = { writes: 0, failed: 0 };
  const spy = vi.spyOn(SqlStore.prototype, "write").mockImplementation(function (...args) {
    if (++outage.writes < nth || outage.failed >= length) return write.apply(this, args);
    outage.failed++;
    return Promise.reject(new Error("database or disk is full"));
  });
  onTestFinished(() => spy.mockRestore());
  return outage;
}

/** Sends a command again for as long as it is refused for the full disk. */
async function insist(command) {
  try {
    await command();
  } catch (error) {
    expect(error).toMatchObject({ code: "storage_failed", message: expect.stringContaining("disk is full") });
    await insist(command);
  }
}

test.each(SOAKING ? [1, 2] : [1])(
  "P3, P4: a turn with tools survives %i failed writes in a row, wherever they fall",
  async (length) => {
    const { model, host, client } = await startSession();
    let nth = 0;
    while (true) {
      const log = put(host.workspace, `${++nth}.log`, "");
      const note = (word) => bash(`echo ${word} >> ${log}`);
      const replies = [[say("One"), note("a"), note("b")], note("c")];
      model.otherwise = () => replies.shift() ?? say("Done");
      const session = await client.create();
      const outage = failWrites(nth, length);

      await insist(() => session.prompt("Go", { key: "the key" }));
      await until(session, (view) => view.phase === "idle" && (view.paused || view.queue.length === 0));
      // Only if something failed, since this write would otherwise be the one that does.
      if (outage.failed > 0) await insist(() => session.resume());
      await session.settled();
      if (outage.failed === 0) break;

      const { items } = (await (await host.connect()).attach(session.id)).view;
      const calls = items.flatMap((item) => item.content.filter((block) => block.type === "toolCall"));
      const ran = readFileSync(log, "utf8").split("\n").filter(Boolean);
      const where = `write ${nth}`;
      expect(new Set(ran).size, where).toBe(ran.length);
      for (const word of ran) expect(calls.map(({ text }) => text).join(), where).toContain(`echo ${word}`);
      expect(
        items.flatMap((item) => item.callId ?? []),
        where,
      ).toEqual(calls.map(({ callId }) => callId));
      expect(
        items.filter((item) => item.kind === "user"),
        where,
      ).toHaveLength(1);
      expect(lines(session).at(-1), where).toBe("assistant: Done");
      expect(session.view, where).toMatchObject({ items, live: [], queue: [], paused: null, problem: null });
    }
    report(`failed writes, ${length} in a row`, { positions: nth - 1 });
    expect(nth).toBeGreaterThan(8);
  },
);

test("a read that fails during a change of branch leaves memory and the store on the same one", async () => {
  const { host, session } = await startSession();
  for (const text of ["One", "Two"]) await ask(session, text);
  const spy = vi.spyOn(SqlStore.prototype, "page").mockRejectedValueOnce(new Error("disk I/O error"));
  onTestFinished(() => spy.mockRestore());
  const storedEntries = () => query(host, "select count(*) as count from entries")[0].count;
  const before = storedEntries();

  await session.navigate(session.view.items[1].id);
  await until(session, (view) => view.items.at(-1).code === "navigation_failed");
  // The notice, and nothing of the move.
  expect(storedEntries()).toBe(before + 1);

  await session.navigate(session.view.items[1].id);
  await session.settled();
  await ask(session, "Three");
  await host.restart();
  const reader = await (await host.connect()).attach(session.id);
  expect(lines(reader)).toEqual(["user: One", "assistant: echo: One", "user: Three", "assistant: echo: Three"]);
  expect(reader.view.items).toEqual(session.view.items);
});

test.skipIf(!findProgram("prlimit"))(
  "a real full disk refuses commands, stops the run, and is recovered from",
  async () => {
    const model = await scriptModel();
    // A limit on file size stands for the full disk. Unlike one, it also sends a signal.
    const host = await spawnServer([], preloading('process.on("SIGXFSZ", () => {});'));
    const limitFiles = (bytes) => execFileSync("prlimit", ["--pid", `${host.process.child.pid}`, `--fsize=${bytes}:`]);
    const client = await host.connect();
    const session = await client.create();
    const hold = gate();
    model.reply(hold, bash("touch ran"));
    await session.prompt("Go");
    await hold.reached;

    limitFiles(statSync(join(host.dataDir, "pier.db-wal")).size);
    hold.open();
    const stopped = await until(session, (view) => view.problem);
    expect(stopped).toMatchObject({ phase: "idle", live: [], problem: expect.stringContaining("free space") });
    await expect(session.prompt("More")).rejects.toMatchObject({ code: "storage_failed" });
    await expect(client.create()).rejects.toMatchObject({ code: "storage_failed" });
    expect((await client.list()).sessions).toMatchObject([{ running: false }]);

    expect((await http(`${host.url}/readyz`)).status).toBe(503);

    limitFiles("unlimited");
    expect((await http(`${host.url}/readyz`)).status).toBe(200);
    await until(session, (view) => view.problem === null);
    await ask(session, "Again");
    expect(lines(session)).toEqual(["user: Go", "notice: interrupted", "user: Again", "assistant: echo: Again"]);
    expect(existsSync(join(host.workspace, "ran"))).toBe(false);
  },
);

test("one session's throwing extension and unencodable values leave it and the others running", async () => {
  installExtension(`
    const tool = (name, execute) => pi.registerTool({ name, label: name, description: name, parameters: { type: "object" }, execute });
    tool("odd", async (_id, _args, _signal, update) => {
      const details = { big: 1n, nan: NaN, date: new Date(0), map: new Map(), half: "\\ud800" };
      details.self = details;
      update({ content: [{ type: "text", text: 5 }, null], details });
      setTimeout(() => { throw new Error("from a timer"); });
      Promise.reject(new Error("never awaited"));
      return { content: [{ type: "text", text: "odd \\ud800" }], details };
    });
    tool("cursed", async () => ({ content: [], details: { toJSON() { throw new Error("no JSON"); } } }));
    pi.on("turn_start", () => { throw new Error("from a hook"); });`);
  const model = await scriptModel();
  const host = await spawnServer();
  const client = await host.connect();
  const [healthy, troubled] = [await client.create(), await client.create()];
  const hold = gate();
  model.reply(say("Still "), hold, say("here"));
  await healthy.prompt("Go");
  await hold.reached;

  for (const name of ["odd", "cursed"]) {
    model.reply(call(name, {}));
    await ask(troubled, name);
  }
  await ask(troubled, "Again");
  hold.open();
  await healthy.settled();

  expect(lines(healthy)).toEqual(["user: Go", "assistant: Still here"]);
  expect(lines(troubled)).toContain("tool: odd \ufffd");
  expect(lines(troubled).at(-1)).toBe("assistant: echo: Again");
  const { code, stderr } = await host.stop();
  expect(code).toBe(0);
  for (const cause of ["from a timer", "never awaited", "from a hook"]) expect(stderr).toContain(cause);
});
