import { rmSync } from "node:fs";
import { dirname } from "node:path";
import { Value } from "typebox/value";
import { expect, test } from "vitest";
import { COMMANDS, LIMITS, ServerMessage } from "../../../protocol/index.ts";
import { put } from "../../support/files.ts";
import { startServer, startSession } from "../../support/pier.ts";
import { greet } from "../../support/raw.ts";
import { bash, gate, say, think } from "../../support/services/model.ts";
import { query } from "../../support/store.ts";
import { ask, lines, until } from "../../support/views.ts";

test("a bad command gets a code and advice, and the connection stays", async () => {
  const { model, host, session: attached } = await startSession();
  const session = attached.id;
  model.reply(gate());
  await attached.prompt("Keep busy");
  const raw = await greet(host);

  const cases = [
    ["dance", {}, "unknown_command", /Use one of: list/],
    ["constructor", {}, "unknown_command", /no command/],
    ["attach", { session: "nope" }, "not_found", /List the sessions/],
    ["prompt", { session: "nope", text: "x" }, "not_found", /List the sessions/],
    ["attach", {}, "invalid_request", /session/],
    ["attach", "text", "invalid_request", /object/],
    ["rename", { session, name: "x", nmae: "x" }, "invalid_request", /nmae is not a known field/],
    ["followUp", { session, text: " \n" }, "invalid_request", /empty/],
    ["followUp", { session, text: "é".repeat(LIMITS.promptBytes / 2 + 1) }, "too_large", /in a file/],
    ["prompt", { session, text: "x" }, "busy", /steer or followUp/],
    ["setModel", { session, model: "gpt-9" }, "unknown_model", /openai-compatible\/scripted/],
    ["create", { model: "gpt-9" }, "unknown_model", /openai-compatible\/scripted/],
    ["setThinkingLevel", { session, level: "high" }, "invalid_request", /Use: off/],
    ["setThinkingLevel", { session, level: "huge" }, "invalid_request", /one of off, minimal/],
    ["create", { cwd: "absent" }, "bad_directory", /no directory/],
    ["create", { cwd: "a\0b" }, "bad_directory", /no directory/],
    ["history", { session, from: "nope" }, "not_found", /not in this session/],
    ["fetch", { session, value: "nope" }, "not_found", /no such value/],
    ["list", { cursor: "nope" }, "invalid_request", /not a cursor/],
  ];
  for (const [command, params, code, advice] of cases) {
    expect((await raw.request(command, params)).error, command).toEqual({
      code,
      message: expect.stringMatching(advice),
    });
  }
  expect((await raw.request("list")).result.sessions).toHaveLength(1);
});

test("what the server sends fits the schemas", async () => {
  const { model, host, session } = await startSession();
  const raw = await greet(host);
  const results = [];
  const send = async (command, params) => results.push([command, (await raw.request(command, params)).result]);
  await send("watchList", { watch: true });
  await send("attach", { session: session.id });
  const hold = gate();
  model.reply(think("Hm"), hold, say("Sure"), bash("echo a; until [ -e go ]; do sleep 0.01; done"));
  await send("prompt", { session: session.id, text: "Go" });
  await raw.find((message) => message.snapshot?.live.length > 0);
  hold.open();
  await until(session, (view) => view.live[0]?.content[0]?.text === "a\n");
  put(host.workspace, "go", "");
  await session.settled();
  await send("history", { session: session.id, from: session.view.head });
  await send("models");
  await send("list");
  raw.send({ type: "ping" });
  await send("delete", { session: session.id });

  expect(raw.messages.filter((message) => !Value.Check(ServerMessage, message))).toEqual([]);
  expect(results.filter(([command, result]) => !Value.Check(COMMANDS[command].result, result))).toEqual([]);
  expect(raw.messages.map((message) => message.type)).toEqual(
    expect.arrayContaining(["snapshot", "append", "heartbeat", "sessions", "deleted"]),
  );
});

test("the list is paged, with the most recently changed first", async () => {
  const client = await (await startServer()).connect();
  const sessions = [];
  for (let index = 0; index <= LIMITS.listSessions; index++) sessions.push(await client.create());
  await sessions[0].rename("  Touched\r\nlast ");

  const first = await client.list();
  const second = await client.list({ cursor: first.next });
  expect(first.sessions[0]).toMatchObject({ id: sessions[0].id, name: "Touched last", running: false });
  expect(second.next).toBeNull();
  expect([...first.sessions, ...second.sessions].map(({ id }) => id).sort()).toEqual(
    sessions.map(({ id }) => id).sort(),
  );
});

test("delete stops the run, tells the viewers and leaves no row", async () => {
  const { model, host, client, session } = await startSession();
  model.reply(say("x".repeat(100_000)));
  await ask(session, "one");
  const hold = gate();
  model.reply(hold);
  await session.prompt("two");
  await session.followUp("three");
  await hold.reached;
  const viewer = await (await host.connect()).attach(session.id);

  await client.delete(session.id);
  await expect.poll(() => viewer.error?.code).toBe("not_found");
  await expect(client.attach(session.id)).rejects.toMatchObject({ code: "not_found" });
  for (const table of ["sessions", "entries", "packs", "large_values", "queue", "open_calls"]) {
    expect(query(host, `select * from ${table}`), table).toEqual([]);
  }
});

test("a session whose directory has gone can be read, says so, and runs again once it is back", async () => {
  const { host, client } = await startSession();
  const cwd = dirname(put(host.workspace, "project/file", ""));
  const session = await client.create({ cwd: "project/" });
  await ask(session, "one");
  rmSync(cwd, { recursive: true });

  await expect(session.prompt("two")).rejects.toMatchObject({ code: "bad_directory" });
  expect((await until(session, (view) => view.problem)).problem).toContain(cwd);
  put(cwd, "file", "");
  await ask(session, "three");
  expect(session.view.problem).toBeNull();
  expect(lines(session)).toEqual(["user: one", "assistant: echo: one", "user: three", "assistant: echo: three"]);
});

test("many sessions run at once, each in its own directory", async () => {
  const { model, host, client } = await startSession();
  const names = Array.from({ length: 12 }, (_, index) => `p${index}`);
  const together = gate();
  model.otherwise = ({ messages }) => (messages.at(-1).role === "tool" ? say("ok") : [together, bash("cat name")]);
  const sessions = await Promise.all(
    names.map((name) => client.create({ cwd: dirname(put(host.workspace, `${name}/name`, name)) })),
  );
  const runs = Promise.all(sessions.map((session) => ask(session, "Go")));
  await expect.poll(() => model.requests.length).toBe(names.length);
  together.open();
  await runs;
  expect(sessions.map((session) => lines(session)[2])).toEqual(names.map((name) => `tool: ${name}`));
});
