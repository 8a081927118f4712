import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CLOSE_CODES, LIMITS } from "../../../protocol/index.ts";
import { RPC_COMMANDS } from "../../../server/gateway/pi-rpc/commands.ts";
import { bearer, openRpc, startRpcClient } from "../../support/dialects.ts";
import { installExtension, put, putInPi, ROOT } from "../../support/files.ts";
import { invite, startSession } from "../../support/pier.ts";
import { upgradeStatus } from "../../support/raw.ts";
import { bash, fail, gate, say, textOfMessage } from "../../support/services/model.ts";
import { conversation, header, toJsonl } from "../../support/session-files.ts";
import { ask, lines, nextDialog } from "../../support/views.ts";

async function startRpc(options) {
  const world = await startSession(options);
  return { ...world, rpc: await openRpc(world.host, `?session=${world.session.id}`) };
}

test("there is every command in pi's manual, and each needs the role that ours says", async () => {
  const manual = readFileSync(join(ROOT, "node_modules/@earendil-works/pi-coding-agent/docs/rpc-commands.md"), "utf8");
  const names = [...manual.matchAll(/^### ([a-z_]+)$/gm)].map(([, name]) => name);
  expect([names.length, ...names.toSorted()]).toEqual([33, ...[...RPC_COMMANDS.keys()].sort()]);

  const world = await startSession();
  await ask(world.session, "First");
  const page = readFileSync(join(ROOT, "docs/pi-compatibility.md"), "utf8");
  const roles = ["viewer", "driver", "owner"];
  const rankOf = (name) => roles.findIndex((role) => new RegExp(`^\\| ${role} \\|.*\`${name}\``, "m").test(page));
  const [{ id: entryId }] = world.session.view.items;
  const fields = {
    message: "x",
    command: "true",
    provider: "x",
    modelId: "x",
    level: "off",
    mode: "all",
    enabled: true,
    name: "x",
    sessionPath: "x",
    entryId,
  };
  for (const role of ["viewer", "driver"]) {
    const rpc = await openRpc({ ...world.host, token: (await invite(world, role)).token });
    for (const name of names) {
      const { error = "" } = await rpc.request(name, fields);
      expect([rankOf(name) >= 0, error.startsWith("Only")], `${role}, ${name}: ${error}`).toEqual([
        true,
        roles.indexOf(role) < rankOf(name),
      ]);
    }
    expect((await rpc.ask("get_state")).model.baseUrl).toBe("");
  }
});

test("pi's RpcClient works unchanged, while others watch, and moves alone", async () => {
  const { host, client, session } = await startSession();
  const rpc = await startRpcClient(host, ["--session", session.id]);
  const events = await rpc.promptAndWait("One\u2028two");
  expect(events.at(-1)).toEqual({ type: "agent_settled", aborted: false });
  await rpc.promptAndWait("At once after that");
  expect(await rpc.getLastAssistantText()).toBe("echo: At once after that");
  const results = await Promise.all([rpc.bash("echo a"), rpc.bash("echo b")]);
  expect(results.map(({ output }) => output)).toEqual(["a\n", "b\n"]);

  const [, second] = await rpc.getForkMessages();
  expect(await rpc.fork(second.entryId)).toEqual({ text: "At once after that", cancelled: false });
  expect(await rpc.getLastAssistantText()).toBe("echo: One\u2028two");
  await rpc.clone();
  await rpc.newSession();
  await rpc.promptAndWait("Elsewhere");
  await rpc.switchSession(session.id);
  expect((await rpc.getState()).sessionId).toBe(session.id);
  await rpc.stop();

  expect(lines(session)).toEqual([
    "user: One\u2028two",
    "assistant: echo: One\u2028two",
    "user: At once after that",
    "assistant: echo: At once after that",
    "shell: echo aa",
    "shell: echo bb",
  ]);
  expect((await client.list()).sessions).toHaveLength(4);
});

test("records are split on LF alone, anywhere in a byte stream, and a bad one ends nothing", async () => {
  const { rpc, session } = await startRpc();
  const stream = Buffer.from(
    '\ufeff{"type":"set_session_name","name":"é\u2028😀"}\r\n\n{\nnull\n{"type":"constructor"}\n{"type":"bash"}\n{"type":"get_state"}',
  );
  for (const byte of stream) rpc.socket.send(Buffer.of(byte));
  rpc.socket.send(Buffer.alloc(0));
  expect(await rpc.closed).toBe(1000);
  const responses = rpc.records.filter(({ type }) => type === "response");
  expect(responses.map(({ command, success }) => `${command} ${success}`).sort()).toEqual([
    "bash false",
    "constructor false",
    "get_state true",
    "parse false",
    "parse false",
    "set_session_name true",
  ]);
  await expect.poll(() => session.view.name).toBe("é\u2028😀");
});

test("an endless record, an unknown session and a stranger's session are refused", async () => {
  const world = await startRpc();
  const { rpc, host } = world;
  rpc.socket.send(Buffer.alloc(LIMITS.frameBytes + 1, "x"));
  expect(await rpc.closed).toBe(CLOSE_CODES.frame_too_large);
  expect(await upgradeStatus(`${host.url}/ws/pi-rpc?session=none`, bearer(host))).toBe(404);
  expect(await upgradeStatus(`${host.url}/ws/pi-rpc?session=none`, bearer(await invite(world, "driver")))).toBe(403);
});

test.each([
  ["steer", "set_steering_mode"],
  ["follow_up", "set_follow_up_mode"],
])("%s comes one at a time or, as is remembered across a restart, all at once", async (send, setMode) => {
  const { model, host, session, rpc } = await startRpc();
  const queueTwo = async (through) => {
    const hold = gate();
    const from = through.records.length;
    model.reply(say("Wait"), hold);
    model.requests.length = 0;
    await through.ask("prompt", { message: "Go" });
    await hold.reached;
    for (const message of ["A", "B"]) expect(await through.ask(send, { message })).toEqual({ disposition: "queued" });
    hold.open();
    await through.find("agent_settled", from);
    return model.requests.slice(1).map(({ body }) => body.messages.slice(-2).map(textOfMessage));
  };
  expect(await queueTwo(rpc)).toEqual([
    ["Wait", "A"],
    ["echo: A", "B"],
  ]);
  await rpc.ask(setMode, { mode: "all" });
  await host.restart();
  expect(await queueTwo(await openRpc(host, `?session=${session.id}`))).toEqual([["A", "B"]]);
  await expect.poll(() => lines(session).slice(-3)).toEqual(["user: A", "user: B", "assistant: echo: B"]);
  expect(session.view.queue).toEqual([]);
});

test("a retry and a shell command can be stopped", async () => {
  putInPi("settings.json", { retry: { baseDelayMs: 60_000 } });
  const { model, rpc } = await startRpc();
  model.otherwise = () => [fail(500, "Overloaded")];
  await rpc.ask("prompt", { message: "Go" });
  await rpc.find("auto_retry_start");
  await rpc.ask("abort_retry");
  expect((await rpc.find("auto_retry_end")).success).toBe(false);

  const sleeping = rpc.ask("bash", { command: "sleep 600" });
  const waiting = rpc.ask("bash", { command: "echo never" });
  await rpc.ask("abort_bash");
  expect(await Promise.all([sleeping, waiting])).toMatchObject(Array(2).fill({ cancelled: true, output: "" }));
});

test("a dialog that is already open is sent, an approval is a choice, and the first answer wins", async () => {
  const { model, host, session } = await startSession({ approvals: "ask" });
  model.reply(bash("echo allowed"));
  await session.prompt("Go");
  await nextDialog(session);
  const rpc = await openRpc(host, `?session=${session.id}&as=Script`);
  const { id, title, options } = await rpc.find("extension_ui_request");
  expect(title).toMatch(/bash.*echo allowed/s);
  for (const value of [options[0], "Deny"]) rpc.tell({ type: "extension_ui_response", id, value });
  await rpc.find("agent_settled");
  await session.settled();
  expect(lines(session).slice(2, 4)).toEqual(["notice: allowed", "tool: allowed"]);
  expect([session.view.items[2].by.name, rpc.records.filter(({ type }) => type === "response")]).toEqual([
    "Script",
    [],
  ]);
});

test("an extension can forbid a move, or make one", async () => {
  installExtension(`
    pi.on("session_before_fork", async (_, { ui }) => ({ cancel: !(await ui.confirm("Fork?", "")) }));
    pi.registerCommand("fresh", { handler: (_, context) => context.newSession() });`);
  const { rpc, session } = await startRpc();
  const cloning = rpc.ask("clone");
  rpc.tell({ type: "extension_ui_response", id: (await rpc.find("extension_ui_request")).id, confirmed: false });
  expect(await cloning).toEqual({ cancelled: true });
  expect(await rpc.ask("prompt", { message: "/fresh" })).toEqual({ disposition: "handled" });
  expect((await rpc.ask("get_state")).sessionId).not.toBe(session.id);
});

test("a long session's file can be switched to, read as a tree and saved as a page, and a viewer wakes nothing", async () => {
  const { host, client, rpc } = await startRpc();
  put(host.workspace, "long.jsonl", toJsonl([header({ cwd: host.workspace }), ...conversation(8000)]));
  await expect(rpc.ask("switch_session", { sessionPath: "missing.jsonl" })).rejects.toThrow(/no session file/);
  await rpc.ask("switch_session", { sessionPath: "long.jsonl" });
  expect(readFileSync((await rpc.ask("export_html", { outputPath: "out.html" })).path, "utf8")).toMatch(/^<!DOCTYPE/i);

  installExtension(`pi.on("session_start", () => pi.appendEntry("woken"));`);
  await host.restart();
  const viewer = await openRpc({ ...host, token: (await client.share("the-session")).token });
  let depth = 0;
  for (let [node] = (await viewer.ask("get_tree")).tree; node; [node] = node.children) depth++;
  const { entries } = await viewer.ask("get_entries");
  expect([depth, entries.length > 8000, JSON.stringify(entries).includes("woken")]).toEqual([
    entries.length,
    true,
    false,
  ]);
});
