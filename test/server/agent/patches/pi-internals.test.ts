/** Each test fails if pi changes something that a file in `server/agent/patches/` relies on, or makes it unnecessary. */

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { setImmediate as nextTurn } from "node:timers/promises";
import {
  createAgentSessionFromServices,
  createAgentSessionServices,
  ModelRuntime,
  SessionManager,
  VERSION,
} from "@earendil-works/pi-coding-agent";
import { expect, onTestFinished, test, vi } from "vitest";
import { toJsonEvent } from "../../../../node_modules/@earendil-works/pi-coding-agent/dist/modes/json-event.js";
import { builtInExtensions, piHttp } from "../../../../server/agent/patches/command-modules.ts";
import { PI_COMMAND } from "../../../../server/agent/patches/command-path.ts";
import { endRunWhen } from "../../../../server/agent/patches/end-run.ts";
import { beforeEachStep, mayAppend } from "../../../../server/agent/patches/event-order.ts";
import { mergeRefreshes, registerWithoutRefresh } from "../../../../server/agent/patches/fewer-refreshes.ts";
import { withFreshModules } from "../../../../server/agent/patches/fresh-modules.ts";
import { inlinePath } from "../../../../server/agent/patches/inline-path.ts";
import { toRecord } from "../../../../server/agent/patches/json-event.ts";
import { readOutputBeforeExit } from "../../../../server/agent/patches/late-exit.ts";
import { entriesAfter } from "../../../../server/agent/patches/newest-entries.ts";
import { checkInOrder } from "../../../../server/agent/patches/ordered-checks.ts";
import { removeOutputFiles } from "../../../../server/agent/patches/output-files.ts";
import { promptWithPreflight } from "../../../../server/agent/patches/preflight.ts";
import { giveSessionFile } from "../../../../server/agent/patches/session-file.ts";
import { skipUnusedUpdates } from "../../../../server/agent/patches/skip-updates.ts";
import { unrecorded } from "../../../../server/agent/patches/unrecorded.ts";
import { demoProvider } from "../../../../server/agent/setup/demo.ts";
import { putInPi, temporaryDirectory } from "../../../support/files.ts";
import { scriptModel } from "../../../support/pier.ts";
import { bash, call, say, think } from "../../../support/services/model.ts";

/** pi by itself, with nothing of Pier's. */
async function startPi(...extensionFactories) {
  const model = await scriptModel();
  const provider = { baseUrl: model.url, api: "openai-completions", apiKey: "k", models: [{ id: "m" }] };
  putInPi("models.json", { providers: { loopback: provider } });
  const cwd = temporaryDirectory();
  const services = await createAgentSessionServices({ cwd, resourceLoaderOptions: { extensionFactories } });
  const open = async (sessionManager) => {
    const { session } = await createAgentSessionFromServices({ services, sessionManager });
    onTestFinished(() => session.dispose());
    return session;
  };
  const manager = SessionManager.inMemory(cwd);
  return { model, services, manager, open, session: await open(manager) };
}

test("command-path: pi's command is there", () => {
  expect(execFileSync(process.execPath, [PI_COMMAND, "--version"], { encoding: "utf8" }).trim()).toBe(VERSION);
});

test("command-modules: pi's built-in extensions and its set-up of HTTP are where they were", () => {
  const names = builtInExtensions.map(({ name }) => name);
  expect(names).toEqual(expect.arrayContaining(["codemode", "llama.cpp", "mcp"]));
  piHttp.applyHttpProxySettings("http://127.0.0.1:9");
  expect(process.env.HTTPS_PROXY).toBe("http://127.0.0.1:9");
  expect(piHttp.configureHttpDispatcher).toBeTypeOf("function");
});

test("end-run: the run ends after its turn, and pi's own finishTurn still runs", async () => {
  const turnEnds = vi.fn();
  const { model, session } = await startPi((pi) => pi.on("turn_end", turnEnds));
  expect(session.agent.finishTurn).toBeTypeOf("function");
  endRunWhen(session, () => true);
  model.reply(bash("true"));
  await session.prompt("Go");
  expect([model.requests.length, session.messages.at(-1).role, turnEnds.mock.calls.length]).toEqual([
    1,
    "toolResult",
    1,
  ]);
});

test("event-order: pi waits for each step, with the entry appended, and a failure ends the run", async () => {
  const { model, session, manager } = await startPi();
  const seen = [];
  beforeEachStep(session, async ({ type, message }) => {
    if (type !== "message_end" || message.role === "system" || seen.length === 2) return;
    const appended = manager.getLeafEntry().message === message;
    for (let turns = 0; turns < 20; turns++) await nextTurn();
    seen.push([message.role, appended, model.requests.length]);
    if (message.role === "assistant") throw new Error("The disk is full.");
  });
  model.reply(bash("touch ran"));
  await session.prompt("Go").catch(() => {});

  expect(seen).toEqual([
    ["user", true, 0],
    ["assistant", true, 1],
  ]);
  expect(existsSync(`${manager.getCwd()}/ran`)).toBe(false);
});

test("event-order: an entry is appended in the same step as the event that tells of it", async () => {
  const { session, manager } = await startPi();
  const told = [];
  session.subscribe((event) => {
    if (mayAppend(event)) queueMicrotask(() => told.push(manager.getLeafId()));
  });
  const before = manager.getEntries().length;
  await session.prompt("Go");
  session.setSessionName("Named");
  await nextTurn();

  const appended = manager.getEntries().slice(before);
  expect(appended.filter(({ id }) => !told.includes(id))).toEqual([]);
  expect(appended.length).toBeGreaterThan(2);
});

test("fewer-refreshes: pi refreshes for each provider unless patched, and one refresh finds them all", async () => {
  const load = async (patched) => {
    const modelRuntime = await ModelRuntime.create({ refreshOnCreate: false });
    const refresh = vi.spyOn(modelRuntime, "refresh");
    if (patched) mergeRefreshes(modelRuntime);
    if (patched) registerWithoutRefresh(modelRuntime, demoProvider());
    else modelRuntime.registerNativeProvider(demoProvider());
    const provider = { baseUrl: "http://127.0.0.1:9", api: "openai-completions", apiKey: "k", models: [{ id: "m" }] };
    const extensionFactories = ["one", "two"].map((name) => (pi) => pi.registerProvider(name, provider));
    const cwd = temporaryDirectory();
    await createAgentSessionServices({ cwd, modelRuntime, resourceLoaderOptions: { extensionFactories } });
    const providers = modelRuntime.getAvailableSnapshot().map((model) => model.provider);
    return { refreshes: refresh.mock.calls.length, providers };
  };
  expect((await load(false)).refreshes).toBe(4);
  expect(await load(true)).toEqual({ refreshes: 1, providers: ["demo", "one", "two"] });
});

test("ordered-checks: of two checks of the credentials at once, pi gives the first the list from before", async () => {
  const seeLogin = async (patched) => {
    putInPi("auth.json", {});
    const runtime = await ModelRuntime.create();
    if (patched) checkInOrder(runtime);
    putInPi("auth.json", { openai: { type: "api_key", key: "made-up" } });
    const lists = await Promise.all([runtime.getAvailable(), runtime.getAvailable()]);
    return lists.map((models) => models.length > 0);
  };
  expect(await seeLogin(false)).toEqual([false, true]);
  expect(await seeLogin(true)).toEqual([true, true]);
});

test("fresh-modules: pi shares an extension's module between sessions, unless its cache is cleared", async () => {
  putInPi(
    "extensions/count.js",
    "let loads = 0; export default (pi) => pi.registerFlag(`load-` + ++loads, { type: 'boolean' });",
  );
  const cwd = temporaryDirectory();
  const load = async () => {
    const { resourceLoader } = await createAgentSessionServices({ cwd });
    return [...resourceLoader.getExtensions().extensions[0].flags.keys()][0];
  };
  expect([await load(), await load(), await withFreshModules(load)]).toEqual(["load-1", "load-2", "load-1"]);
});

test("inline-path: pi lists a named function under it, whether it loads or fails", async () => {
  const { services } = await startPi({ name: "good", factory() {} }, { name: "bad", factory: () => JSON.parse("?") });
  const { extensions, errors } = services.resourceLoader.getExtensions();
  expect([extensions[0].path, errors[0].path]).toEqual([inlinePath("good"), inlinePath("bad")]);
});

test("json-event: every event is written as pi's command writes it", async () => {
  const { model, session } = await startPi();
  const [ours, theirs] = [[], []];
  session.subscribe((event) => {
    ours.push(JSON.stringify(toRecord(event)));
    theirs.push(JSON.stringify(toJsonEvent(event)));
  });
  model.reply(think("Hm."), say("One ", "two."), call("bash", { command: "echo three" }, 3));
  await session.prompt("Go");
  expect(ours.join()).toContain("toolcall_start");
  expect(ours).toEqual(theirs);
});

test("late-exit: a command's output is kept though the thread is blocked just after the command has exited", async () => {
  const { execCommand } = await import(new URL("core/exec.js", import.meta.resolve("@earendil-works/pi-coding-agent")));
  const block = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
  readOutputBeforeExit();

  // Node learns of this child's output and exit together. As it deals with the exit, it finds the second child's too.
  const first = spawn("echo");
  block();
  await once(first.stdout, "data");
  const second = execCommand("echo", ["kept"], process.cwd());
  block();
  setImmediate(block);
  expect((await second).stdout).toBe("kept\n");
});

test("newest-entries: they are the end of pi's own list, whichever branch they are on", async () => {
  const { session, manager } = await startPi();
  await session.prompt("One");
  manager.branch(manager.getEntries()[0].id);
  manager.appendCustomEntry("on another branch");
  const all = manager.getEntries();
  for (let count = 0; count <= all.length; count++) expect(entriesAfter(manager, count)).toEqual(all.slice(count));
});

test("output-files: the file in which pi saves long output is found", async () => {
  const { model, session, manager } = await startPi();
  model.reply(bash("seq 100000"));
  await session.prompt("Go");
  const { fullOutputPath } = session.messages.find(({ role }) => role === "toolResult").details;
  expect(existsSync(fullOutputPath)).toBe(true);

  await removeOutputFiles({ createdAt: 0 }, [manager.getEntries().map((entry) => JSON.stringify(entry))]);
  expect(existsSync(fullOutputPath)).toBe(false);
});

test("preflight: pi says what it did with a prompt before the model is called, and an early abort holds", async () => {
  const handleSome = (pi) => pi.on("input", ({ text }) => (text === "Handle" ? { action: "handled" } : undefined));
  const { model, session } = await startPi(handleSome);
  const heard = [];
  const accepted = (disposition) => heard.push([disposition, model.requests.length]);
  await promptWithPreflight(session, "Handle", { accepted, signal: new AbortController().signal });
  await promptWithPreflight(session, "Stopped", { accepted, signal: AbortSignal.abort() });
  await promptWithPreflight(session, "Go", { accepted, signal: new AbortController().signal });

  expect(heard).toEqual([
    ["handled", 0],
    ["started", 0],
    ["started", 0],
  ]);
  expect(model.requests).toHaveLength(1);
});

test("session-file: pi hands over each entry that it appends, and extensions are told of the file", async () => {
  const told = [];
  const { manager, session } = await startPi((pi) =>
    pi.on("agent_end", (_, { sessionManager }) => void told.push(sessionManager.getSessionFile())),
  );
  const appended = manager.getEntries();
  giveSessionFile(manager, { path: "/copy/session.jsonl", append: (entry) => appended.push(entry) });
  await session.prompt("Go");
  expect(appended).toEqual(manager.getEntries());
  expect([told, manager.getSessionDir()]).toEqual([["/copy/session.jsonl"], "/copy"]);
});

test("skip-updates: pi builds a context for each token unless patched, and a listener still hears each", async () => {
  const contextsFor = async (patched, ...extensions) => {
    const { model, session } = await startPi(...extensions);
    const createContext = vi.spyOn(session.extensionRunner, "createContext");
    if (patched) skipUnusedUpdates(session.extensionRunner);
    model.reply(say(...Array(100).fill("token ")));
    await session.prompt("Go");
    return createContext.mock.calls.length;
  };
  expect(await contextsFor(false)).toBeGreaterThan(100);
  expect(await contextsFor(true)).toBeLessThan(50);

  const listener = vi.fn();
  await contextsFor(true, (pi) => pi.on("message_update", listener));
  expect(listener.mock.calls.length).toBeGreaterThan(100);
});

test("unrecorded: pi appends to an empty session each time that it opens it, unless patched", async () => {
  const { manager, open } = await startPi();
  const first = manager.getEntries().length;
  const session = await unrecorded(manager, () => open(manager));
  expect(manager.getEntries()).toHaveLength(first);

  await open(manager);
  expect(manager.getEntries()).toHaveLength(2 * first);
  await session.setModel(session.model);
  expect(manager.getLeafEntry().type).toBe("model_change");
});
