/** What a session with an extension, and so with a worker of its own, costs itself and others. */

import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { ask } from "../support/views.ts";
import { check, longestGap, percentile, startViewers, stream, timed } from "./measuring.ts";
import { isAlive } from "./processes.ts";
import { now } from "./text.ts";

const LOOP_MS = 5000;

const extensionWith = (command) => `export default function (pi) {
  pi.registerCommand("${command}", {
    handler() {
      for (const end = Date.now() + ${LOOP_MS}; Date.now() < end; );
    },
  });
}`;

/** Long enough for an idle agent to be unloaded, and for a spare worker to load pi. */
const SETTLE_MS = 4000;

export const extensions = (model, start) => costsWith(model, start, 1);
export const extensionsTenfold = (model, start) => costsWith(model, start, 10);

async function costsWith(model, start, extensionCount) {
  const server = await start(model, { flags: ["--approve", "--unload-after", "100ms"] });
  for (let index = 0; index < extensionCount; index++)
    server.box.put(`work/project/.pi/extensions/loop${index}.ts`, extensionWith(`loop${index}`));
  const client = await server.connect();
  const created = await client.create({ cwd: join(server.box.cwd, "project") });
  await ask(created, "Go");
  created.detach();

  const wakes = [];
  for (let count = 0; count < 5; count++) {
    await delay(SETTLE_MS);
    const [job, before] = [model.job({ tokens: 20 }), now()];
    await server.prompt(created.id, job.prompt);
    while (job.sentAt.length === 0) await delay(5);
    wakes.push(job.sentAt[0] - before);
  }

  await delay(SETTLE_MS);
  const asleep = server.residentBytes();
  const session = await client.attach(created.id);
  await ask(session, "Go");
  await delay(SETTLE_MS);
  const awake = server.residentBytes();

  const viewers = startViewers(server);
  await stream(model, server, viewers, { tokens: 500, rate: 1000 });
  const [other, job] = [await server.create(), model.job({ tokens: 1e6, rate: 200 })];
  await viewers.open([other], 1);
  const streaming = server.prompt(other, job.prompt);
  while (job.sentAt.length === 0) await delay(10);
  const loopedMs = await timed(() => ask(session, `/loop${extensionCount - 1}`));
  check(loopedMs >= LOOP_MS, "the last extension did not loop");
  job.stopped = true;
  await streaming;
  const [{ arrivals }] = await viewers.expect(job.sentAt.length);

  await session.prompt("/loop0");
  await delay(500);
  const [pid, ...workers] = server.pids();
  const outlivedMs = await timed(async () => {
    process.kill(pid, "SIGKILL");
    while (workers.some(isAlive)) await delay(10);
  });

  return {
    "Waking a session that has an extension, until the model is asked, ms": percentile(wakes, 0.5),
    "Resident memory of a worker of its own, MB": (awake - asleep) / 1e6,
    "Longest gap in another session's stream while an extension loops, ms": longestGap(arrivals),
    "A looping worker outlives a killed server by, ms": outlivedMs,
  };
}
