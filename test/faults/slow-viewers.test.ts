import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { expect, test } from "vitest";
import { preloadingUnbundled, spawnServer } from "../support/command.ts";
import { installExtension, ROOT } from "../support/files.ts";
import { connectTo, scriptModel, startSession } from "../support/pier.ts";
import { greet } from "../support/raw.ts";
import { call, gate, say } from "../support/services/model.ts";
import { startProxy } from "../support/services/proxy.ts";
import { LONG_TIMEOUT, report, SOAKING } from "../support/soak.ts";
import { ask, lines, liveText, until } from "../support/views.ts";

const MB = 1_000_000;

/** A tool that prints 4,000 new bytes with each update. */
const FIREHOSE = `
  pi.registerTool({ name: "firehose", label: "", description: "", parameters: { type: "object" },
    async execute(_id, { updates }, _signal, update) {
      for (let n = 0; n < updates; n++) {
        update({ content: [{ type: "text", text: crypto.randomUUID().repeat(112).slice(0, 4000) }] });
        await new Promise((resolve) => setTimeout(resolve, 20));
      }
      return { content: [{ type: "text", text: "done" }] };
    } });`;

/** Makes the server print its live memory on SIGUSR2. */
const GAUGE = `process.on("SIGUSR2", () => {
  gc();
  gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  console.log("memory", process.gauged = (process.gauged ?? 0) + 1, heapUsed + arrayBuffers);
});`;

/** A viewer that reads nothing for a minute is dropped. On a slow machine the pouring takes longer than that. */
const PATIENCE = `require(${JSON.stringify(join(ROOT, "dist/protocol/limits.js"))}).TIMING.stallMs = 86_400_000;`;

test("P5: 70 viewers that stop reading cost no memory and hold nobody up, and converge afterwards", {
  timeout: LONG_TIMEOUT,
}, async () => {
  installExtension(FIREHOSE);
  const model = await scriptModel();
  const host = await spawnServer([], preloadingUnbundled(GAUGE + PATIENCE));
  let gauged = 0;
  const memory = async () => {
    host.process.child.kill("SIGUSR2");
    return Number((await host.process.printed(new RegExp(`memory ${++gauged} (\\d+)\\n`)))[1]);
  };
  const client = await host.connect();
  const session = await client.create();
  const proxy = await startProxy(host);
  const healthy = await (await connectTo(proxy.url, host.token)).attach(session.id);
  const stalled = await Promise.all(Array.from({ length: 70 }, () => greet(host)));
  for (const raw of stalled) await raw.request("attach", { session: session.id });
  for (const raw of stalled) raw.socket.pause();
  // They are stalled, not dead.
  const keepAlive = setInterval(() => stalled.map((raw) => raw.send({ type: "ping" })), 5000);

  const pour = async (megabytes) => {
    model.reply(Array.from({ length: 100 }, () => call("firehose", { updates: (megabytes * MB) / 100 / 4000 })));
    await ask(session, "Pour");
  };
  await pour(20);
  const before = await memory();
  await pour(SOAKING ? 1000 : 100);
  const after = await memory();
  clearInterval(keepAlive);

  await until(healthy, (view) => view.revision === session.view.revision);
  expect(healthy.view).toEqual(session.view);
  expect(proxy.connections).toBe(1);
  // Without back pressure each stalled viewer would be owed all that the healthy one was sent.
  expect(proxy.bytesDown).toBeGreaterThan(50 * MB);
  expect(after - before).toBeLessThan(20 * MB);

  for (const raw of stalled) raw.socket.resume();
  const outcomes = await Promise.all(
    stalled.map((raw) =>
      Promise.race([raw.closed, raw.find(({ snapshot }) => snapshot?.revision === session.view.revision)]),
    ),
  );
  const converged = outcomes.filter((outcome) => outcome.snapshot).length;
  report("stalled viewers", {
    before,
    after,
    sentToHealthy: proxy.bytesDown,
    converged,
    sentToStalled: stalled[0].bytes,
  });
  expect(converged).toBe(stalled.length);
  expect(stalled[0].bytes).toBeLessThan(proxy.bytesDown / 4);
});

test.runIf(SOAKING)(
  "P5: a viewer at 32 KB/s gets fewer updates, and converges on its first connection",
  {
    timeout: LONG_TIMEOUT,
  },
  async () => {
    installExtension(FIREHOSE);
    const { model, host, session } = await startSession();
    const proxy = await startProxy(host);
    const remote = await connectTo(proxy.url, host.token);
    const slow = await remote.attach(session.id);
    const statuses = [];
    remote.subscribe(() => statuses.push(remote.status));

    let line = Promise.resolve();
    proxy.down = (chunk, forward) => {
      for (let start = 0; start < chunk.length; start += 3200) {
        const piece = chunk.subarray(start, start + 3200);
        line = line.then(() => delay(piece.length / 32)).then(() => forward(piece));
      }
    };
    const hold = gate();
    const text = "A long reply. ".repeat(10_000);
    model.reply(Array.from({ length: 10 }, () => call("firehose", { updates: 3000 })));
    model.reply(say(text), hold);
    await session.prompt("Pour");
    await hold.reached;

    await until(slow, (view) => liveText(view) === text);
    hold.open();
    await session.settled();
    await until(slow, (view) => view.revision === session.view.revision);
    await slow.settled();
    expect(lines(slow)).toEqual(lines(session));
    expect(statuses).toEqual([]);
    const poured = 10 * 4000 * 3000;
    report("slow viewer", { poured, sent: proxy.bytesDown });
    expect(proxy.bytesDown).toBeLessThan(poured / 4);
  },
);
