import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { defaultMaxWorkers } from "../../../server/workers/processes.ts";
import { isRunning, PI, spawnServer } from "../../support/command.ts";
import { put, putInPi } from "../../support/files.ts";
import { scriptModel } from "../../support/pier.ts";
import { bash, gate, say } from "../../support/services/model.ts";
import { SOAKING } from "../../support/soak.ts";
import { ask, lines, liveText, until } from "../../support/views.ts";
import {
  extension,
  metric,
  notice,
  output,
  shorten,
  slashCommand,
  startWorkers,
  workerOf,
} from "../../support/workers.ts";

test("at the limit a prompt waits, visibly, while every worker is busy, and then the idle one is unloaded", async () => {
  const { model, host, inProject } = await startWorkers({ maxWorkers: 2 });
  const [busy, late] = [await inProject("busy", ";"), await inProject("late", ";")];
  const busyWorker = await workerOf(busy);
  const held = gate();
  model.reply(held, say("Done"));
  await busy.prompt("First");
  await held.reached;

  await late.prompt("Second");
  expect(late.view.starting).toMatchObject({ waiting: true });
  expect(await metric(host, "sessions_waiting_for_worker")).toBe(1);
  await ask(await inProject("plain"), "Needs no worker of its own");

  held.open();
  await late.settled();
  expect(lines(late)).toEqual(["user: Second", "assistant: echo: Second"]);
  expect(late.view.starting).toBeUndefined();
  expect(lines(busy).at(-1)).toBe("assistant: Done");
  expect(isRunning(busyWorker)).toBe(false);
});

test.runIf(SOAKING)("sessions that load while several runs keep the shared worker busy get a second one", async () => {
  shorten({ crowdedMs: 500 });
  const { model, client } = await startWorkers();
  const busy = [await client.create(), await client.create()];
  const first = await workerOf(busy[0]);
  const emptyTokens = `data: ${JSON.stringify({ choices: [{ index: 0, delta: { content: "" } }] })}\n\n`.repeat(1000);
  let flooding = true;
  async function flood(response) {
    while (flooding && response.socket?.writable) await new Promise((resolve) => response.write(emptyTokens, resolve));
  }
  for (const session of busy) {
    model.reply(say("One, "), flood, say("two."));
    await session.prompt("Go");
  }

  await expect.poll(async () => workerOf(await client.create()), { interval: 250, timeout: 30_000 }).not.toBe(first);
  flooding = false;
  for (const session of busy) {
    await session.settled();
    expect([lines(session).at(-1), await workerOf(session)]).toEqual(["assistant: One, two.", first]);
  }
});

test.each([
  [256 * 2 ** 20, 2],
  [8 * 2 ** 30, 16],
  [2 ** 40, 64],
])("a machine with %d bytes gets %d workers", (memory, workers) => {
  expect(defaultMaxWorkers(memory)).toBe(workers);
});

test("an extension's background work keeps its agent, wakes it, and is named if an unload ends it", async () => {
  const { host, client, inProject } = await startWorkers({ unloadAfter: 20 });
  const build = `childProcess.exec("until [ -e built ]; do sleep 0.05; done", () => pi.sendUserMessage("Built"));`;
  const serve = `childProcess.spawn("sleep", ["600"]);`;
  const session = await inProject("builds", slashCommand("build", build) + slashCommand("serve", serve));
  const worker = await workerOf(session);
  await ask(session, "/build");
  session.detach();

  // Another session is loaded and unloaded meanwhile, so the first one's time has passed too.
  const plain = await inProject("plain");
  await ask(plain, "Hello");
  plain.detach();
  await expect.poll(() => metric(host, "sessions_loaded")).toBe(1);
  expect(isRunning(worker)).toBe(true);

  put(session.view.cwd, "built", "");
  await expect.poll(() => isRunning(worker)).toBe(false);
  const again = await client.attach(session.id);
  expect(lines(again).slice(-2)).toEqual(["user: Built", "assistant: echo: Built"]);

  await ask(again, "/serve");
  await again.reload();
  expect(await notice(again, "processes_ended")).toContain("a process that its extensions had started: sleep");
});

test("extensions read the session from a working copy, which is rebuilt from the store and removed with it", async () => {
  const { host, client, inProject } = await startWorkers({ unloadAfter: "never" });
  const copy = slashCommand("copy", `fs.copyFileSync(ctx.sessionManager.getSessionFile(), "seen.jsonl");`);
  const session = await inProject("copies", copy);
  await ask(session, "Before");
  const file = join(host.dataDir, "sessions", ...readdirSync(join(host.dataDir, "sessions")), "session.jsonl");
  writeFileSync(file, "spoilt");
  await session.reload();
  await ask(session, "After");
  await ask(session, "/copy");

  const parse = (text) => text.trim().split("\n").map(JSON.parse);
  const seen = parse(readFileSync(join(session.view.cwd, "seen.jsonl"), "utf8"));
  const stored = parse(await (await client.export(session.id)).text());
  expect(JSON.stringify(seen)).toContain("echo: After");
  expect(seen).toEqual(stored.slice(0, seen.length));

  await client.delete(session.id);
  expect(readdirSync(join(file, "../.."))).toEqual([]);
});

test("a worker that ends leaves none of pi's locks behind", async () => {
  const { host, inProject } = await startWorkers();
  const library = createRequire(PI).resolve("proper-lockfile");
  const lock = `process.getBuiltinModule("module").createRequire("${library}")("${library}").lockSync("README");`;
  const session = await inProject("locks", slashCommand("lock", lock));
  await ask(session, "/lock");
  const isLocked = () => existsSync(join(session.view.cwd, "README.lock"));
  expect(isLocked()).toBe(true);
  await host.stop();
  expect(isLocked()).toBe(false);
});

test("a killed server takes a looping worker and its running tool along, but not what a command left behind", async () => {
  const model = await scriptModel();
  const loop = `const timer = setInterval(() => {
    if (fs.existsSync("loop")) for (fs.writeFileSync("looping", ""); ; );
  }, 20);`;
  putInPi("extensions/loops.js", extension(loop));
  const host = await spawnServer();
  const session = await (await host.connect()).create();
  const worker = await workerOf(session);
  const leftBehind = Number(await output(session, "sleep 600 > /dev/null 2>&1 & echo $!"));
  onTestFinished(() => process.kill(leftBehind));
  model.reply(bash("echo $$; sleep 600"));
  await session.prompt("Go");
  const tool = Number(liveText(await until(session, (view) => /^\d+\n/.test(liveText(view)))));
  put(host.workspace, "loop", "");
  await expect.poll(() => existsSync(join(host.workspace, "looping"))).toBe(true);

  await host.stop("SIGKILL");
  await expect.poll(() => [worker, tool].filter(isRunning)).toEqual([]);
  expect(isRunning(leftBehind)).toBe(true);
});
