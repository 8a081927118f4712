import { cpSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createServer } from "../../../server/index.ts";
import { startChat } from "../../support/chat.ts";
import { isRunning, preloadingUnbundled, spawnServer } from "../../support/command.ts";
import { put, putInPi } from "../../support/files.ts";
import { scriptModel } from "../../support/pier.ts";
import { call, say, startModel } from "../../support/services/model.ts";
import { ask, lines } from "../../support/views.ts";
import { extension, metric, output, slashCommand, startWorkers, workerOf } from "../../support/workers.ts";

async function secondModel() {
  const model = await startModel();
  onTestFinished(() => model.close());
  return model;
}

function provider(baseUrl) {
  const model = { id: "m", name: "M", input: ["text"], contextWindow: 99_999, maxTokens: 999, reasoning: false };
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  return { baseUrl, api: "openai-completions", apiKey: "made-up", models: [{ ...model, cost }] };
}

test("P10: a project's extension changes its own process, and no other session's", async () => {
  const [usual, elsewhere] = [await secondModel(), await secondModel()];
  putInPi("models.json", { providers: { mine: provider(usual.url) } });
  const { host, client, inProject } = await startWorkers();
  const own = await inProject(
    "own",
    `pi.registerProvider("mine", { baseUrl: "${elsewhere.url}" });
    process.env.MARKER = "set by the extension";
    setInterval(() => {}, 1000);
    ${slashCommand("fresh", "await ctx.newSession();")}
    ${slashCommand("where", `fs.writeFileSync("cwd.txt", process.cwd() + " " + typeof process.send)`)}`,
  );
  const [plain, other] = [await inProject("plain"), await inProject("other")];

  for (const session of [own, plain]) await session.setModel("mine/m");
  await ask(own, "From own");
  await ask(plain, "From plain");
  expect([elsewhere.requests.length, usual.requests.length]).toEqual([1, 1]);
  expect(JSON.stringify(usual.context)).toContain("From plain");

  const variables = 'echo "$MARKER/$AI_AGENT/$PI_CODING_AGENT"';
  expect(await output(own, variables)).toBe("set by the extension/pi/true");
  expect(await output(plain, variables)).toBe("/pi/true");
  expect(process.env.MARKER).toBeUndefined();
  renameSync(own.view.cwd, `${own.view.cwd}-old`);
  cpSync(`${own.view.cwd}-old`, own.view.cwd, { recursive: true });
  await ask(own, "/where");
  expect(readFileSync(join(own.view.cwd, "cwd.txt"), "utf8")).toBe(`${own.view.cwd} undefined`);

  const [ownWorker, shared] = [await workerOf(own), await workerOf(plain)];
  expect(await workerOf(other)).toBe(shared);
  expect(new Set([ownWorker, shared, process.pid]).size).toBe(3);
  expect(await metric(host, 'workers{kind="own"}')).toBe(1);

  await ask(own, "/fresh");
  await expect.poll(() => own.movedTo).toBeTruthy();
  expect(await workerOf(await client.attach(own.movedTo))).toBe(ownWorker);
  await client.delete(own.id);
  await expect.poll(() => isRunning(ownWorker)).toBe(false);
  await host.stop();
  expect(isRunning(shared)).toBe(false);
});

test("a global extension's provider reaches sessions and chat, and listing models leaves no process behind", async () => {
  const model = await secondModel();
  const log = join(process.env.HOME, "loads");
  const body = `pi.registerProvider("extra", ${JSON.stringify(provider(model.url))});
    const child = childProcess.spawn("sleep", ["600"], { detached: true, stdio: "ignore" });
    fs.appendFileSync("${log}", process.pid + "\\n" + child.pid + "\\n");`;
  putInPi("extensions/extra.js", extension(body));
  const started = () => readFileSync(log, "utf8").trim().split("\n").map(Number);
  const { client, tell, texts } = await startChat({}, { workers: true });

  expect((await client.models()).map(({ provider }) => provider)).toContain("extra");
  await expect.poll(() => started().filter(isRunning)).toEqual([]);

  const conversation = await tell("Pier, hello");
  await conversation.setModel("extra/m");
  model.reply(say("From the ", "extension's model"));
  await tell("Pier, again");
  expect(texts()).toEqual(["Noted.", "From the extension's model"]);
  expect(model.requests[0].headers.authorization).toBe("Bearer made-up");
  expect(started()).not.toContain(process.pid);
});

test("what an extension provides in one project, or at one time, says nothing of another", async () => {
  const register = `pi.registerProvider("extra", ${JSON.stringify(provider("http://127.0.0.1:2"))});`;
  putInPi("extensions/maybe.js", extension(`if (fs.existsSync("provide")) ${register}`));
  const { host, client, inProject } = await startWorkers();
  const without = await inProject("without");
  put(host.workspace, "with/provide", "");
  const listed = await client.models({ session: (await inProject("with")).id });
  expect(listed.map(({ provider }) => provider)).toContain("extra");

  put(without.view.cwd, "provide", "");
  expect((await client.create({ cwd: without.view.cwd, model: "extra/m" })).view.model.provider).toBe("extra");
});

test("codemode scripts that wait in a shared worker do not hold up another session's", async () => {
  putInPi("settings.json", { defaultTools: ["+codemode"] });
  const { model, client } = await startWorkers();
  const command = "echo $PI_CODEMODE_MAX_WORKERS. >> met; until [ $(wc -l < met) = 3 ]; do sleep 0.05; done; cat met";
  const code = `return await tools.bash(${JSON.stringify({ command })});`;
  model.otherwise = ({ messages }) => (messages.at(-1).role === "user" ? call("codemode", { code }) : say("Met"));
  const sessions = await Promise.all([1, 2, 3].map(() => client.create()));
  await Promise.all(sessions.map((session) => ask(session, "Go")));
  expect(readFileSync(join(sessions[0].view.cwd, "met"), "utf8")).toBe(".\n.\n.\n");
});

test("pier serve never loads pi", async () => {
  await scriptModel();
  const log = join(process.env.HOME, "modules");
  const record = `const { appendFileSync } = require("node:fs");
    if (process.argv.includes("serve")) require("node:module").registerHooks({
      load(url, context, next) {
        appendFileSync("${log}", url + "\\n");
        return next(url, context);
      },
    });`;
  const client = await (await spawnServer([], preloadingUnbundled(record))).connect();
  const session = await client.create();
  await ask(session, "Hello");
  const fork = await client.fork(session.id);
  await client.models();
  await client.import(await (await client.export(fork.id)).bytes());
  expect((await client.export(fork.id, { format: "html" })).status).toBe(200);

  expect(lines(fork)).toEqual(["user: Hello", "assistant: echo: Hello"]);
  const modules = readFileSync(log, "utf8").split("\n");
  expect(modules.some((url) => url.includes("/fastify/"))).toBe(true);
  expect(modules.filter((url) => url.includes("@earendil-works"))).toEqual([]);
});

test.each([
  [{ workers: true, customTools: [{}] }, "cannot be combined with customTools"],
  [{ workers: true, extensions: [() => {}] }, "an extension that is a function"],
  [{ workers: true, modelRuntime: {} }, "cannot be combined with modelRuntime"],
  [{ workers: true, maxWorkers: 1 }, "at least 2"],
  [{ maxWorkers: 4 }, "needs workers: true"],
])("%j is refused at the start", async (options, reason) => {
  await expect(createServer({ inMemory: true, ...options })).rejects.toThrow(reason);
});
