/** What it costs to run pi outside the server's process. */

import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { ask } from "../support/views.ts";
import { startViewers, stream } from "./measuring.ts";

const SESSIONS = 5;

/** A session in a shared worker is so small that one garbage collection would hide a few of them. */
const SHARING_SESSIONS = 100;

/** Long enough for a spare worker to load pi. */
const SETTLE_MS = 4000;

export const hop = (model, start) => hopCost(model, start, 1);
export const hopTenfold = (model, start) => hopCost(model, start, 10);

/** The same replies to one viewer each, from a worker and from the server's own process. */
async function hopCost(model, start, sessions) {
  const costWith = async (options) => {
    const server = await start(model, options);
    const viewers = startViewers(server);
    await stream(model, server, viewers, { each: 10, tokens: 2000, rate: 1000 });
    const cost = await stream(model, server, viewers, { sessions, tokens: 2000, rate: 200 });
    await server.stop();
    return cost;
  };
  const [apart, together] = [await costWith({}), await costWith({ script: "test/bench/without-workers.ts" })];
  return {
    [`What the hop adds to a token, with ${sessions} streaming: CPU, ms`]:
      (apart.cpuMs - together.cpuMs) / (2000 * sessions),
    [`What the hop adds to a token, with ${sessions} streaming: median latency, ms`]: apart.median - together.median,
  };
}

export const sessionMemory = (model, start) => memoryOfSessions(model, start, 1);
export const sessionMemoryTenfold = (model, start) => memoryOfSessions(model, start, 10);

async function memoryOfSessions(model, start, times) {
  const [sharing, apart] = [times * SHARING_SESSIONS, times * SESSIONS];
  const server = await start(model, { flags: ["--approve", "--max-workers", "64", "--unload-after", "never"] });
  server.box.put("work/extended/.pi/extensions/nothing.ts", "export default function () {}");
  server.box.put("work/plain/notes.txt", "");
  const client = await server.connect();
  const costOfEach = async (sessions, folder, options) => {
    const addSessions = async (count) => {
      for (let added = 0; added < count; added++) {
        const session = await client.create({ cwd: join(server.box.cwd, folder), ...options });
        await ask(session, model.job({ tokens: 20 }).prompt);
        session.detach();
      }
      await delay(SETTLE_MS);
      return server.pssBytes();
    };
    // The first of a kind also loads code that the others share.
    const before = await addSessions(1);
    return ((await addSessions(sessions)) - before) / sessions / 1e6;
  };
  return {
    [`Memory of each of ${sharing} sessions in a shared worker, MB`]: await costOfEach(sharing, "plain"),
    [`Memory of each of ${apart} with a worker of its own, MB`]: await costOfEach(apart, "extended"),
    [`Memory of each of ${apart} in a sandbox, MB`]: await costOfEach(apart, "plain", { sandbox: true }),
  };
}
