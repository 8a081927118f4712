import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { spawnServer } from "../support/command.ts";
import { putInPi } from "../support/files.ts";
import { scriptModel } from "../support/pier.ts";
import { seeded } from "../support/random.ts";
import { bash, say, textOfMessage } from "../support/services/model.ts";
import { LONG_TIMEOUT, report, seeds } from "../support/soak.ts";
import { lines, loadAll, textOf, until } from "../support/views.ts";
import { extension, startWorkers, workerOf } from "../support/workers.ts";

/** Blocks the worker once it has sent the commit that holds a tool call, so that it never reads the acknowledgement. */
const DEAF_AFTER_COMMIT = `const { Socket } = await import("node:net");
  const { write } = Socket.prototype;
  Socket.prototype.write = function (data, ...rest) {
    const written = write.call(this, data, ...rest);
    if (Buffer.isBuffer(data) && data.includes("commit") && data.includes("touch ran") && !fs.existsSync("blocked")) {
      fs.writeFileSync("blocked", "");
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    }
    return written;
  };`;

test.each(["worker", "server"])("P3, P4: the %s dies between a commit and its acknowledgement", async (victim) => {
  const model = await scriptModel();
  putInPi("extensions/deaf.js", extension(DEAF_AFTER_COMMIT));
  const host = await spawnServer();
  const session = await (await host.connect()).create();
  const worker = await workerOf(session);
  model.reply(bash("touch ran"));
  await session.prompt("Go");
  const shown = (await until(session, ({ items }) => items.at(-1).kind === "assistant")).items;

  if (victim === "worker") {
    process.kill(worker, "SIGKILL");
  } else {
    await host.stop("SIGKILL");
    await host.start();
  }
  await until(session, (view) => view.paused === "interrupted");
  await session.resume();
  await session.settled();

  expect(session.view.items.slice(0, shown.length)).toEqual(shown);
  const unknown = expect.stringContaining("outcome of this tool call is unknown");
  expect(model.context.map(textOfMessage)).toEqual(["Go", "", unknown, expect.stringContaining("Carry on")]);
  expect(["blocked", "ran"].map((name) => existsSync(join(host.workspace, name)))).toEqual([true, false]);
});

test("P3, P4: whenever a worker is killed, what was acknowledged or shown is there, and nothing ran twice", {
  timeout: LONG_TIMEOUT,
}, async () => {
  const { model, host, client } = await startWorkers();
  const session = await client.create();
  let calls = 0;
  model.otherwise = ({ messages }) =>
    messages.at(-1).role === "tool" ? say("ok") : [bash(`echo ${++calls} >> log`), bash(`echo ${++calls} >> log`)];
  const sent = [];
  const shown = new Set();
  const failures = async () => (await client.diagnose()).workers.lastFailure?.time;

  for (const seed of seeds(1, 100)) {
    const [worker, before] = [await workerOf(session), await failures()];
    let updates = 1 + seeded(seed).below(30);
    const texts = [1, 2, 3, 4, 5, 6].map((number) => `${seed}.${number}`);
    const answers = Promise.allSettled(texts.map((text) => session.followUp(text)));
    await until(session, (view) => updates-- <= 0 || (lines({ view }).includes(`user: ${texts.at(-1)}`) && !view.run));
    for (const item of session.view.items) shown.add(item.id);
    process.kill(worker, "SIGKILL");

    const outcomes = await answers;
    sent.push(...texts.filter((_, index) => outcomes[index].status === "fulfilled"));
    await expect.poll(failures, { interval: 100 }).not.toBe(before);
    await session.settled();
    await session.resume();
    await session.settled();
  }

  const fresh = await (await host.connect()).attach(session.id);
  await loadAll(fresh);
  const { items } = fresh.view;
  const ran = readFileSync(join(host.workspace, "log"), "utf8").trim().split("\n");
  expect(items.filter((item) => item.kind === "user").map(textOf)).toEqual(sent);
  expect(items.map((item) => item.id)).toEqual(expect.arrayContaining([...shown]));
  expect(new Set(ran).size).toBe(ran.length);
  const interrupted = items.filter((item) => item.code === "interrupted").length;
  report("killed workers", { prompts: sent.length, toolRuns: ran.length, interrupted });
});
