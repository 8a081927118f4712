import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { LOADING } from "../../../server/session/port/model-jobs.ts";
import { describeExit } from "../../../server/workers/failure.ts";
import { isRunning } from "../../support/command.ts";
import { put } from "../../support/files.ts";
import { call, gate, say } from "../../support/services/model.ts";
import { ask, lines, liveText, nextDialog, until } from "../../support/views.ts";
import { extension, metric, notice, shorten, slashCommand, startWorkers, workerOf } from "../../support/workers.ts";

/** Runs `body` when the prompt is `word`, after the prompt is stored and before the model is called. */
function onPrompt(word, body) {
  return `pi.on("context", ({ messages }) => {
    if (JSON.stringify(messages.at(-1)).includes("${word}")) { ${body} }
  });`;
}

test("a worker that exits or loops interrupts only its own run, and the transcript names the extension", async () => {
  const { model, host, client, inProject } = await startWorkers();
  const bystander = await inProject("bystander");
  const held = gate();
  model.reply(say("Still "), held, say("here"));
  await bystander.prompt("Go");
  await until(bystander, (view) => liveText(view) === "Still ");

  const faults = [onPrompt("exit", `console.error("last words"); process.exit(3);`), onPrompt("loop", "for (;;);")];
  put(host.workspace, "faulty/.pi/extensions/innocent.js", extension(""));
  const session = await inProject("faulty", `fs.appendFileSync("loads", "."); ${faults.join("\n")}`);
  const loads = () => readFileSync(join(session.view.cwd, "loads"), "utf8");
  await session.prompt("exit", { key: "once" });
  const exited = await notice(session, "agent_failed");
  expect(exited).toMatch(/^The agent's process exited with code 3\. It was running the extension \S+\/faulty\.js\./);
  expect(exited).toContain("last words");
  expect(lines(session)).toEqual(["user: exit", "notice: interrupted", "notice: agent_failed"]);
  expect(session.view).toMatchObject({ phase: "idle", paused: "interrupted" });

  const loaded = loads();
  await session.prompt("exit", { key: "once" });
  expect([loads(), session.view.run]).toEqual([loaded, null]);
  expect((await client.diagnose()).workers.lastFailure.message).toBe(exited);

  const looping = await workerOf(session);
  await expect.poll(() => metric(host, 'workers{kind="spare"}')).toBe(1);
  shorten({ blockedMs: 4000 });
  await session.prompt("loop");
  expect(await notice(session, "agent_failed", 2)).toMatch(/was stuck for 4 seconds.* extension \S+\/faulty\.js/);
  expect(isRunning(looping)).toBe(false);

  held.open();
  await bystander.settled();
  expect(lines(bystander)).toEqual(["user: Go", "assistant: Still here"]);
});

test("Stop, Delete and shutdown end a worker that is blocked, long before its time is up", async () => {
  shorten({ blockedMs: 3_600_000 });
  const { host, client, inProject } = await startWorkers({ grace: 0 });
  // This blocks the thread as a loop would, and leaves the processor to other tests.
  const block = "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);";
  const body = onPrompt("loop", `fs.writeFileSync("pid", String(process.pid)); ${block}`);
  const loop = async (name) => {
    const session = await inProject(name, body);
    const file = join(session.view.cwd, "pid");
    await session.prompt("loop");
    await expect.poll(() => existsSync(file) && readFileSync(file, "utf8")).toBeTruthy();
    return { session, pid: Number(readFileSync(file, "utf8")) };
  };

  const [stopped, deleted] = [await loop("stopped"), await loop("deleted")];
  await Promise.all([stopped.session.abort(), client.delete(deleted.session.id)]);
  await expect.poll(() => [stopped.pid, deleted.pid].filter(isRunning)).toEqual([]);
  expect(stopped.session.view.phase).toBe("idle");
  expect(lines(stopped.session)).toContain("notice: aborted");

  await stopped.session.prompt("loop");
  await expect.poll(() => readFileSync(join(stopped.session.view.cwd, "pid"), "utf8")).not.toBe(String(stopped.pid));
  const last = Number(readFileSync(join(stopped.session.view.cwd, "pid"), "utf8"));
  await host.stop();
  expect(isRunning(last)).toBe(false);
});

test("an extension that hangs as it loads is shown as starting, and the session can be stopped and deleted", async () => {
  shorten({ limitMs: 2000 }, LOADING);
  const { host, client, inProject } = await startWorkers();
  const session = await inProject("hangs", "await new Promise(() => {});");
  await session.prompt("Hello");
  expect(session.view).toMatchObject({ phase: "running", starting: { waiting: false } });

  await session.abort();
  expect(session.view.phase).toBe("idle");
  expect(session.view.starting).toBeUndefined();
  expect(JSON.stringify([session.view.queue, session.view.items])).toContain("Hello");

  const listing = session.commands().catch((error) => error);
  await until(session, (view) => view.starting);
  await client.delete(session.id);
  expect(await listing).toBeInstanceOf(Error);
  await expect.poll(() => metric(host, 'workers{kind="own"}')).toBe(0);
});

test("an extension that exits as it loads leaves the prompt queued, and is not started again", async () => {
  const { host, inProject } = await startWorkers();
  const session = await inProject("exits", "process.exit(1);");
  await session.prompt("Hello").catch(() => {});
  expect(await notice(session, "agent_failed")).toContain("exits.js");
  expect(session.view.phase).toBe("idle");
  expect(await metric(host, "worker_failures_total")).toBe(2);
  expect(await metric(host, 'workers{kind="own"}')).toBe(0);
});

test("reads that never end retire a shared worker, and that session gets its own from then on", async () => {
  const { model, host, inProject } = await startWorkers();
  const [stuck, neighbour] = [await inProject("stuck"), await inProject("neighbour")];
  const first = await workerOf(neighbour);
  execFileSync("mkfifo", [join(stuck.view.cwd, "pipe")]);
  model.reply(Array.from({ length: 4 }, () => call("read", { path: "pipe" })));
  await stuck.prompt("Read");
  await until(stuck, (view) => view.live.length === 4);

  model.reply(call("read", { path: "README" }));
  await ask(neighbour, "Read too");
  expect(neighbour.view.items.at(-2)).toMatchObject({ kind: "tool", failed: false });
  await expect.poll(() => workerOf(neighbour), { interval: 500 }).not.toBe(first);

  await stuck.abort();
  await expect.poll(() => isRunning(first)).toBe(false);
  await host.restart();
  expect(await workerOf(stuck)).not.toBe(await workerOf(neighbour));
});

test("an extension that fails to load is shown, and only a prompt that asks for it waits for a person", async () => {
  const { model, host, client, inProject } = await startWorkers();
  const session = await inProject("broken", `throw new Error("no guard today");`);
  await ask(session, "As released");
  const errors = [{ path: expect.stringMatching(/broken\.js$/), error: expect.stringContaining("no guard today") }];
  expect(session.view.extensionErrors).toEqual(errors);

  await session.prompt("Refused", { askIfExtensionsFail: true });
  await session.answer((await nextDialog(session)).id, { confirmed: false });
  await session.settled();
  expect(model.requests).toHaveLength(1);
  expect(session.view).toMatchObject({ paused: "aborted", queue: [{ preview: "Refused" }] });
  await session.resume();
  await nextDialog(session);
  await session.abort();
  expect(lines(session).slice(2)).toEqual(["notice: answered", "notice: aborted"]);
  await session.removeQueued(session.view.queue[0].id);

  const held = gate();
  model.reply(held, say("Done"));
  await session.prompt("Unasked");
  await session.steer("Agreed", { askIfExtensionsFail: true });
  held.open();
  const { id } = await nextDialog(session);
  expect(model.requests).toHaveLength(2);
  await session.answer(id, { confirmed: true });
  await session.settled();
  await ask(session, "Not asked again", { askIfExtensionsFail: true });
  expect(model.requests).toHaveLength(4);

  put(host.workspace, "broken/.pi/extensions/broken.js", extension(slashCommand("mended", "")));
  await session.reload();
  expect(session.view.extensionErrors).toBeUndefined();
  expect((await client.diagnose()).extensionErrors).toEqual([]);
});

test.each([
  [{ signal: "SIGABRT", stderr: "FATAL ERROR: Reached heap limit Allocation failed" }, "ran out of memory"],
  [{ signal: "SIGKILL" }, "was killed, perhaps by the system"],
  [{ code: 1, stderr: "Error: x\n    at file:///b/lib/util.js:1:1" }, "the extension /b/index.js"],
  [{ code: 1, stderr: "\u001b[31mred\u001b[0m" }, "stderr:\n\nred"],
])("the exit %j is put into words", (exit, words) => {
  const described = describeExit({ code: null, signal: null, stderr: "", stack: "", ...exit }, [
    "/a.js",
    "/b/index.js",
  ]);
  expect(described).toContain(words);
});
