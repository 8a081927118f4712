import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { migrateSessionEntries } from "@earendil-works/pi-coding-agent";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { LIMITS } from "../../../../protocol/index.ts";
import { SqliteFileStore } from "../../../../server/store/sqlite/file-store.ts";
import * as writes from "../../../../server/store/write.ts";
import { spawnServer } from "../../../support/command.ts";
import { http } from "../../../support/http.ts";
import { scriptModel, startServer } from "../../../support/pier.ts";
import { bash, gate, textOfMessage } from "../../../support/services/model.ts";
import { assistant, conversation, entry, fromJsonl, header, toJsonl, user } from "../../../support/session-files.ts";
import { query } from "../../../support/store.ts";
import { ask, lines, until } from "../../../support/views.ts";

const ID = header().id;
const SIMPLE = [header(), user("u1", null, "Hello 世界\u2028"), assistant("a1", "u1")];

/** A blank line that is longer than the sockets' buffers, so it can be sent only if the server reads it. */
const OVER_THE_BUFFERS = `${" ".repeat(24 * 2 ** 20)}\n`;

function startUpload({ url, token }) {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/jsonl" };
  const upload = request(`${url}/api/sessions/import`, { method: "POST", headers });
  onTestFinished(() => upload.destroy());
  return upload;
}

async function start() {
  const model = await scriptModel();
  const host = await startServer();
  const client = await host.connect();
  return {
    ...{ model, host, client },
    add: (records, options) => client.import(toJsonl(records), options),
    exported: async () => (await client.export(ID)).text(),
  };
}

test("every entry comes back to the letter, unknown kinds and left branches too", async () => {
  const { client, exported } = await start();
  const records = [
    ...SIMPLE,
    assistant("left", "u1"),
    entry("thinking_level_change", "t", "a1", { thinkingLevel: "high" }),
    entry("session_info", "n", "t", { name: "Named" }),
    entry("from_the_future", "f", "n", { number: "BIG", text: "\0\ud800" }),
    user("u2", "f"),
  ];
  const file = toJsonl(records).replace('"BIG"', " 12345678901234567890");
  expect(await client.import(file)).toEqual({ session: ID, added: 7, warnings: [] });
  expect(await exported()).toBe(file);

  const session = await client.attach(ID);
  expect(lines(session)).toEqual(["user: Hello 世界", "assistant: a1", "user: u2"]);
  expect(session.view).toMatchObject({
    name: "Named",
    thinkingLevel: "high",
    model: { id: "retired" },
    usage: { cost: 1 },
  });
  expect((await client.list()).sessions).toMatchObject([
    { preview: "Hello 世界", updatedAt: Date.parse(header().timestamp) },
  ]);
});

test.each([
  ["a BOM", (text) => `\ufeff${text}`],
  ["CRLF", (text) => text.replaceAll("\n", "\r\n")],
  ["blank lines", (text) => `\n${text.replaceAll("\n", "\n \n\n")}`],
  ["no final newline", (text) => text.trimEnd()],
])("%s makes no difference", async (_, alter) => {
  const { client, exported } = await start();
  expect((await client.import(alter(toJsonl(SIMPLE)))).warnings).toEqual([]);
  expect(await exported()).toBe(toJsonl(SIMPLE));
});

test("a last line that is torn, even inside a character, is dropped with a warning", async () => {
  const { client, exported } = await start();
  const torn = Buffer.from(`${toJsonl(SIMPLE)}{"type":"message","text":"世`).subarray(0, -1);
  expect((await client.import(new Blob([torn]))).warnings).toEqual([expect.stringContaining("line 4, the last")]);
  expect(await exported()).toBe(toJsonl(SIMPLE));
});

test("a parent may come after its child, and the last line is still where the session goes on", async () => {
  const { client, add, exported } = await start();
  await add([header(), assistant("a1", "u1"), user("u1", null)]);
  expect(lines(await client.attach(ID))).toEqual(["user: u1"]);
  expect(fromJsonl(await exported()).at(-1).parentId).toBe("u1");
});

test("a damaged file is refused with its line, and nothing of it is stored", async () => {
  const { client, host } = await start();
  const cases = [
    [`${toJsonl(SIMPLE)}\n{"type":\n${toJsonl([user("u2", "a1")])}`, /^line 5 is not valid JSON/],
    [toJsonl([...SIMPLE, user("u2", "lost")]), /^line 4 names a parent that is not in the file, lost/],
    [toJsonl([...SIMPLE, user("x", "y"), user("y", "x")]), /^line 4 .*cycle/],
    [toJsonl([...SIMPLE, user("x", "x")]), /^line 4 .*cycle/],
    [toJsonl([header({ version: 4 }), user("u1", null)]), /^line 1 says format 4/],
    [toJsonl([...SIMPLE, user("u1", "a1")]), /^line 4 has the same id as line 2/],
    [toJsonl([...SIMPLE, header({ id: "other" })]), /^line 4 starts another session/],
    [toJsonl([...SIMPLE, entry("message", "m", "a1")]), /^line 4 has no message/],
    [toJsonl([...SIMPLE, null, user("u2", "a1")]), /^line 4 is not an entry/],
    [toJsonl([header({ id: "../x" })]), /^line 1 has no usable session id/],
    [toJsonl(SIMPLE.slice(1)), /^line 1 is not the header/],
    [new Blob([Buffer.from(`\ufeff${toJsonl(SIMPLE)}`, "utf16le")]), /^line 1 is not UTF-8/],
    [`no\n${toJsonl(conversation(20_000))}`, /^line 1 is not valid JSON/],
    ["\n", /empty/],
  ];
  for (const [file, message] of cases) {
    await expect(client.import(file)).rejects.toMatchObject({
      code: "bad_file",
      message: expect.stringMatching(message),
    });
  }
  expect(query(host, "select id from sessions union select id from entries")).toEqual([]);
});

test.each([
  ["no JSON", "not JSON\nnor this\n", /^line 1 is not valid JSON/],
  ["no header", toJsonl(SIMPLE.slice(1)), /^line 1 is not the header.*--repair/],
  ["a newer format", toJsonl([header({ version: 4 })]), /^line 1 says format 4/],
])("an upload that starts with %s is refused at once, and the client can still send the rest", async (_, text, why) => {
  const upload = startUpload(await startServer());
  upload.write(text);
  const [response] = await once(upload, "response");
  await once(upload.end(OVER_THE_BUFFERS), "finish");
  expect(await json(response)).toMatchObject({ error: { code: "bad_file", message: expect.stringMatching(why) } });
});

test("an upload that is cancelled leaves no session, and no error in the log", async () => {
  const host = await spawnServer();
  const upload = startUpload(host);
  upload.write(toJsonl(SIMPLE));
  await new Promise((resolve) => upload.write(OVER_THE_BUFFERS, resolve));
  upload.on("error", () => {}).destroy();

  expect((await (await host.connect()).import(toJsonl(SIMPLE))).added).toBe(2);
  expect((await host.stop()).stderr).not.toContain("a request failed");
});

test("an entry that is nested too deeply to be written out again does not stop its session from running", async () => {
  const { host, client } = await start();
  const records = [header({ cwd: host.workspace }), entry("custom", "deep", null, { data: "DEEP" })];
  await client.import(toJsonl(records).replace('"DEEP"', "[".repeat(8000) + "]".repeat(8000)));
  const session = await client.attach(ID);
  await ask(session, "Go");
  expect(lines(session).at(-1)).toBe("assistant: echo: Go");
});

test("importing and exporting need the token, and a file over the limit is refused unread", async () => {
  const { host, add } = await start();
  await add(SIMPLE);
  const url = `${host.url}/api/sessions`;
  expect((await http(`${url}/${ID}/export`)).status).toBe(401);
  expect((await http(`${url}/import`, { method: "POST", body: toJsonl(SIMPLE) })).status).toBe(401);

  const headers = { authorization: `Bearer ${host.token}`, "content-length": LIMITS.importBytes + 1 };
  expect((await http(`${url}/import`, { method: "POST", headers })).body.error.code).toBe("too_large");
});

describe("old formats", () => {
  const withoutIds = ({ id, parentId, ...rest }) => rest;
  const FORMAT_1 = [
    header({ version: undefined }),
    ...[user("same"), assistant("reply"), user("same"), assistant("reply")].map(withoutIds),
    withoutIds(entry("compaction", "", "", { summary: "Summary", firstKeptEntryIndex: 3, tokensBefore: 1 })),
  ];

  test("format 1 is matched by place and content, also after pi has given it ids of its own", async () => {
    const { client, add, exported } = await start();
    expect((await add(FORMAT_1)).added).toBe(5);
    expect((await add(FORMAT_1)).added).toBe(0);

    const migrated = structuredClone(FORMAT_1);
    migrateSessionEntries(migrated);
    const label = entry("label", "l", migrated.at(-1).id, { targetId: migrated[1].id, label: "Start" });
    expect(await add([...migrated, label, user("new", "l")])).toMatchObject({ added: 2, warnings: [] });

    const records = fromJsonl(await exported());
    expect(records[0].version).toBe(3);
    expect(records[5].firstKeptEntryId).toBe(records[3].id);
    expect(records[6]).toMatchObject({ parentId: records[5].id, targetId: records[1].id });
    expect(lines(await client.attach(ID))).toHaveLength(6);
  });

  test("format 2 has its hook messages renamed", async () => {
    const { client, add } = await start();
    const message = { role: "hookMessage", customType: "hook", content: "From a hook", display: true };
    await add([header({ version: 2 }), entry("message", "h", null, { message })]);
    expect(lines(await client.attach(ID))).toEqual(["custom: From a hook"]);
  });
});

describe("importing again", () => {
  test("adds only what is new, which viewers and the agent then see", async () => {
    const { model, client, add, exported } = await start();
    await add(SIMPLE, { cwd: "." });
    const session = await client.attach(ID);
    await ask(session, "In Pier");
    const records = fromJsonl(await exported());
    expect((await add(records)).added).toBe(0);
    expect((await add(SIMPLE)).added).toBe(0);
    expect(lines(session).at(-1)).toBe("assistant: echo: In Pier");

    expect(await add([...records, user("pi", records.at(-1).id, "In pi")])).toMatchObject({ added: 1, warnings: [] });
    await ask(session, "Back");
    expect(model.context.map(textOfMessage).slice(-3)).toEqual(["echo: In Pier", "In pi", "Back"]);
  });

  test("makes a branch of a divergence, and of a line that was edited", async () => {
    const { client, add, exported } = await start();
    await add([...SIMPLE, user("u2", "a1", "Here")]);
    const session = await client.attach(ID);

    expect((await add([...SIMPLE, user("u3", "a1", "There")])).warnings).toEqual([expect.stringContaining("branch")]);
    await until(session, (view) => view.head === "u3");
    expect(lines(session).slice(2)).toEqual(["user: There"]);

    const edited = [header(), SIMPLE[1], assistant("a1", "u1", "Edited"), user("u3", "a1", "There")];
    expect([(await add(edited)).added, (await add(edited)).added]).toEqual([2, 0]);
    await until(session, (view) => view.head !== "u3" && view.gaps.length === 0);
    expect(lines(session).slice(1)).toEqual(["assistant: Edited", "user: There"]);
    expect(fromJsonl(await exported())).toHaveLength(7);
  });

  test("is refused during a run, unless there is nothing new", async () => {
    const { model, client, add } = await start();
    await add(SIMPLE, { cwd: "." });
    model.reply(gate());
    await (await client.attach(ID)).prompt("Go");
    expect((await add(SIMPLE, { cwd: "." })).added).toBe(0);
    await expect(add([...SIMPLE, user("u2", "a1")])).rejects.toMatchObject({ code: "busy" });
  });
});

test("a long import that fails near its end leaves nothing to see, and can be done again", async () => {
  const { host, client, add, exported } = await start();
  const failLastTransaction = () => vi.spyOn(writes, "applyWrite").mockRejectedValueOnce(new Error("disk is full"));
  onTestFinished(() => vi.restoreAllMocks());
  const [short, long] = [1000, 2000].map((length) => [header(), ...conversation(length)]);

  failLastTransaction();
  // As if the server had crashed before it could clear up.
  vi.spyOn(SqliteFileStore.prototype, "purge").mockRejectedValueOnce(new Error("crash"));
  await expect(add(short)).rejects.toMatchObject({ code: "storage_failed" });
  expect(query(host, "select count(*) as n from entries")[0].n).toBeGreaterThan(0);
  expect((await client.list()).sessions).toEqual([]);
  await expect(exported()).rejects.toMatchObject({ code: "not_found" });
  await host.restart();
  expect(query(host, "select * from entries")).toEqual([]);

  await add(short);
  failLastTransaction();
  await expect(add(long)).rejects.toMatchObject({ code: "storage_failed" });
  expect(await exported()).toBe(toJsonl(short));
  expect((await add(long)).added).toBe(1000);
  expect(await exported()).toBe(toJsonl(long));
});

test("a session whose directory is not here can be read, says what it needs, and runs once it is moved", async () => {
  const { model, host, client, add, exported } = await start();
  await add(SIMPLE);
  const session = await client.attach(ID);
  expect(session.view.problem).toMatch(/\/gone\. It is missing.*move the session/);
  await expect(session.prompt("Go")).rejects.toMatchObject({ code: "bad_directory" });
  await expect(add(SIMPLE, { cwd: "/" })).rejects.toMatchObject({ code: "bad_directory" });

  await add(SIMPLE, { cwd: host.workspace });
  model.reply(bash("pwd"));
  await ask(session, "Go");
  expect(lines(session)).toContain(`tool: ${host.workspace}`);
  expect(session.view.problem).toBeNull();
  expect(fromJsonl(await exported())[0].cwd).toBe(host.workspace);
});
