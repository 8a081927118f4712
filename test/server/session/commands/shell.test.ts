import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { isRunning, spawnServer } from "../../../support/command.ts";
import { put } from "../../../support/files.ts";
import { scriptModel, startSession } from "../../../support/pier.ts";
import { gate, say, textOfMessage } from "../../../support/services/model.ts";
import { ask, lines, liveText, until } from "../../../support/views.ts";

const WAIT = "until [ -e go ]; do sleep 0.02; done";
const finished = async (session, { id }) =>
  (await until(session, ({ items }) => items.some((item) => item.replaces === id))).items.find(
    (item) => item.replaces === id,
  );

test("a shell command streams, becomes an item, and is shown to the model unless it is excluded", async () => {
  const { model, host, session } = await startSession();
  const started = await session.shell(`echo early; ${WAIT}; echo late; exit 3`);
  await until(session, (view) => liveText(view) === "early\n");
  expect(session.view).toMatchObject({
    phase: "idle",
    live: [{ kind: "shell", status: "running", by: { role: "owner" } }],
  });
  await expect(session.shell("true")).rejects.toMatchObject({ code: "busy" });
  put(host.workspace, "go", "");
  expect(await finished(session, started)).toMatchObject({
    exitCode: 3,
    by: { role: "owner" },
    content: [{}, { text: "early\nlate\n" }],
  });

  expect((await finished(session, await session.shell("echo private", { exclude: true }))).excluded).toBe(true);
  await ask(session, "Go");
  const context = model.context.map(textOfMessage).join();
  expect([context.includes("early\nlate"), context.includes("private"), session.view.live]).toEqual([true, false, []]);
});

test("P4: it runs once for one key, outlives a run, and can be stopped alone", async () => {
  const { host, session } = await startSession();
  const command = `echo $$ >> pids; echo up; ${WAIT}`;
  const started = await session.shell(command, { key: "k" });
  expect(await session.shell(command, { key: "k" })).toEqual(started);
  await ask(session, "Meanwhile");
  await until(session, (view) => liveText(view) === "up\n");
  await session.abortShell(started.id);
  expect(await finished(session, started)).toMatchObject({ exitCode: null });
  const pids = readFileSync(join(host.workspace, "pids"), "utf8").trim().split("\n");
  await expect.poll(() => pids.map(isRunning)).toEqual([false]);
});

test("one that ends during a run is shown as done, and takes its place after the run", async () => {
  const { model, session } = await startSession();
  const hold = gate();
  model.reply(hold, say("Reply"));
  await session.prompt("Go");
  await hold.reached;
  for (const word of ["one", "two"]) {
    const { id } = await session.shell(`echo ${word}`);
    await until(session, ({ live }) => live.some((item) => item.id === id && item.status === "done"));
  }
  hold.open();
  await session.settled();
  expect(lines(session)).toEqual(["user: Go", "assistant: Reply", "shell: echo oneone", "shell: echo twotwo"]);
  expect(session.view.live).toEqual([]);
});

test("P3: after SIGKILL, one that had ended keeps its result, and one that was running is not run again", async () => {
  const model = await scriptModel();
  const host = await spawnServer();
  const client = await host.connect();
  const [busy, idle] = [await client.create(), await client.create()];
  const hold = gate();
  model.reply(hold);
  await busy.prompt("Go");
  await hold.reached;
  await busy.shell("echo kept");
  await until(busy, ({ live }) => live.some(({ status }) => status === "done"));
  await idle.shell(`echo ran >> log; echo $$; ${WAIT}`);
  const pid = Number(liveText(await until(idle, (view) => liveText(view).endsWith("\n"))));

  await host.stop("SIGKILL");
  await host.start();
  for (const session of [busy, idle]) await until(session, ({ confirmed, live }) => confirmed && live.length === 0);
  expect(lines(busy)).toEqual(["user: Go", "shell: echo keptkept", "notice: interrupted"]);
  expect([lines(idle), idle.view.paused]).toEqual([[expect.stringMatching(/outcome.*unknown/)], null]);
  await expect.poll(() => isRunning(pid)).toBe(false);
  expect(readFileSync(join(host.workspace, "log"), "utf8")).toBe("ran\n");
});
