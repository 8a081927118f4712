/** One scripted conversation through the real pi and through Pier. Each difference that is allowed is in the manual. */

import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { launch, PI, PIER } from "../support/command.ts";
import { bearer, connectPiClient, launchRpc, openRpc, readRecords, startRpcClient } from "../support/dialects.ts";
import { installExtension, put, putInPi, temporaryDirectory } from "../support/files.ts";
import { startServer, startSession } from "../support/pier.ts";
import { call, fail, gate, say, startModel, think } from "../support/services/model.ts";
import { fromJsonl } from "../support/session-files.ts";
import { lines } from "../support/views.ts";

const EXTENSION = `
  pi.registerCommand("ask", {
    description: "Asks",
    async handler(_, { ui }) {
      const answers = [await ui.select("Pick", ["a", "b"]), await ui.confirm("Sure?", "Really"), await ui.input("Name", "Type"), await ui.editor("Edit", "Draft")];
      ui.notify(JSON.stringify(answers), "warning");
      ui.setStatus("key", "On");
      ui.setWidget("key", ["One", "Two"]);
      ui.setWidget("key", undefined);
      ui.setTitle("Title");
      ui.setEditorText("Text");
      pi.appendEntry("mark", { answers });
    },
  });
  pi.on("turn_end", ({ message }) => {
    if (message.content[0]?.text === "Throw") throw new Error("Thrown");
  });`;

/** Both get the same model, settings and directory. */
async function setUp() {
  const model = await startModel();
  onTestFinished(() => model.close());
  const models = [{ id: "plain" }, { id: "thinker", reasoning: true }];
  putInPi("models.json", {
    providers: { own: { baseUrl: model.url, api: "openai-completions", apiKey: "x", models } },
  });
  const settings = {
    retry: { baseDelayMs: 1 },
    compaction: { keepRecentTokens: 1 },
    defaultProvider: "own",
    defaultModel: "plain",
  };
  putInPi("settings.json", settings);
  const cwd = temporaryDirectory();
  put(cwd, "notes.txt", "Some notes\n");
  await startServer({ workspaces: [cwd], dataDir: join(process.env.HOME, ".pier") });
  return { model, cwd, reset: () => putInPi("settings.json", settings) };
}

const VARYING = /^(id|.*Id|timestamp|durationMs|sessionFile|path)$/;

/** Without ids and times, and without the part of a reply that pi's own event runs ahead with. */
function comparable(records) {
  const settled = records.map((record) => {
    if (record.type === "message_update") return { ...record, usage: undefined };
    const starting = record.type === "message_start" && record.message.role === "assistant";
    return starting ? { type: record.type } : record;
  });
  return JSON.parse(JSON.stringify(settled, (key, value) => (VARYING.test(key) ? undefined : value)));
}

function scriptTurn(model) {
  model.reply(fail(500, "Overloaded"));
  model.reply(think("Let me ", "look."), say("Reading."), call("read", { path: "notes.txt" }, 2));
  model.reply(say("They are ", "notes \u2028😀."));
}

test("--mode json prints pi's records", async () => {
  const { model, cwd } = await setUp();
  const printed = [];
  for (const program of [PI, PIER]) {
    scriptTurn(model);
    const { stdout, code } = await launch(process.execPath, [program, "--mode", "json", "Go"], { cwd }).ended;
    printed.push([code, ...comparable(fromJsonl(stdout))]);
  }
  expect(printed[0].length).toBeGreaterThan(30);
  expect(printed[1]).toEqual(printed[0]);
});

async function converse(rpc, model) {
  const each = async (...commands) => {
    for (const command of commands) await rpc.request(...[command].flat());
  };
  const held = async (during) => {
    const [hold, from] = [gate(), rpc.records.length];
    model.reply(say("Wait"), hold);
    await rpc.ask("prompt", { message: "Hold" });
    await rpc.find((record) => record.assistantMessageEvent?.delta === "Wait", from);
    await during();
    hold.open();
    await rpc.find("agent_settled", from);
  };

  await each("get_state", "get_available_models", "get_commands", "nonsense", "get_last_assistant_text");
  scriptTurn(model);
  await rpc.run("Go");
  await each(
    "get_messages",
    "get_entries",
    "get_tree",
    "get_session_stats",
    "get_fork_messages",
    "get_last_assistant_text",
  );
  await each(["bash", { command: "echo out; exit 3" }], "abort_bash", "abort_retry", "abort", [
    "get_entries",
    { since: "none" },
  ]);
  await held(() =>
    each(["follow_up", { message: "Never" }], "get_state", "clear_queue", ["steer", { message: "Turn" }]),
  );
  await held(() => each("abort"));
  model.reply(say("Throw"));
  await rpc.run("Go on");

  const asking = rpc.ask("prompt", { message: "/ask" });
  for (const [method, answer] of Object.entries({
    select: { value: "b" },
    confirm: { confirmed: true },
    input: { cancelled: true },
    editor: { value: "Edited" },
  })) {
    rpc.tell({
      type: "extension_ui_response",
      id: (await rpc.find((record) => record.method === method)).id,
      ...answer,
    });
  }
  await asking;

  await each("cycle_thinking_level", "cycle_model", "get_available_thinking_levels", "cycle_thinking_level", [
    "set_thinking_level",
    { level: "max" },
  ]);
  await each(["set_model", { provider: "own", modelId: "none" }], ["set_model", { provider: "own", modelId: "plain" }]);
  await each(["set_steering_mode", { mode: "all" }], ["set_follow_up_mode", { mode: "all" }]);
  await each(["set_auto_compaction", { enabled: false }], ["set_auto_retry", { enabled: false }]);
  await each(["set_session_name", { name: " " }], ["set_session_name", { name: "Named" }], "get_state");
  model.otherwise = () => say("A summary");
  await each(["compact", { customInstructions: "Short" }], ["export_html", { outputPath: "out.html" }], "clone");
  const { messages } = await rpc.ask("get_fork_messages");
  await each(
    ["fork", { entryId: "none" }],
    ["fork", { entryId: messages[1].entryId }],
    "get_last_assistant_text",
    "new_session",
    "get_messages",
    "compact",
  );
}

test("--mode rpc answers as pi does", async () => {
  installExtension(EXTENSION);
  const { model, cwd, reset } = await setUp();
  const { otherwise } = model;
  const printed = [];
  for (const program of [PI, PIER]) {
    reset();
    model.otherwise = otherwise;
    const rpc = launchRpc(program, [], { cwd });
    await converse(rpc, model);
    printed.push([(await rpc.end()).code, ...comparable(rpc.records)]);
  }
  expect(printed[0].length).toBeGreaterThan(100);
  expect(printed[1]).toEqual(printed[0]);
});

test("every dialect is in one session at once, and each sees what the others do", async () => {
  const { host, session } = await startSession();
  const path = `${host.url}/api/sessions/${session.id}`;
  const env = { PIER_URL: host.url, PIER_TOKEN: host.token };
  const pier = (args, input) => launch(process.execPath, [PIER, ...args, "--session", session.id], { env, input });
  const events = readRecords(await fetch(`${path}/events`, { headers: bearer(host) }));
  const socket = await openRpc(host, `?session=${session.id}`);
  const rpcClient = await startRpcClient(host, ["--session", session.id]);
  const old = await (await connectPiClient(host)).client.attachSession(session.id);
  const terminal = pier(["attach"], null);
  await terminal.printed(/Type a prompt/);

  const curl = ["-sS", "-H", `Authorization: Bearer ${host.token}`, "-H", "Accept: text/plain", `${path}/prompt`, "-d"];
  const senders = {
    library: (text) => session.prompt(text),
    socket: (text) => socket.run(text),
    rpcClient: (text) => rpcClient.promptAndWait(text),
    old: (text) => old.prompt(text),
    terminal: (text) => terminal.child.stdin.write(`${text}\n`),
    print: (text) => pier(["-p", text]).ended,
    json: (text) => pier(["--mode", "json", text]).ended,
    curl: (prompt) => launch("curl", [...curl, JSON.stringify({ prompt })]).ended,
  };
  for (const [name, send] of Object.entries(senders)) {
    await send(name);
    await terminal.printed(new RegExp(`echo: ${name}\n`));
    await expect.poll(() => lines(session).at(-1)).toBe(`assistant: echo: ${name}`);
    await session.settled();
  }

  const said = Object.keys(senders).flatMap((name) => [name, `echo: ${name}`]);
  const textsOf = (messages) => messages.flatMap(({ role, content }) => (role === "system" ? [] : content[0].text));
  const endedIn = ({ records }) =>
    textsOf(records.flatMap(({ type, message }) => (type === "message_end" ? message : [])));
  await expect
    .poll(() => [endedIn(events), endedIn(socket), textsOf(old.snapshot.transcript)])
    .toEqual([said, said, said]);
  expect([textsOf(await rpcClient.getMessages()), lines(session).length]).toEqual([said, said.length]);
});
