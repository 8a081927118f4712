/** The scenarios that compare the servers. Each resolves with its figures, by name and unit. */

import { setTimeout as delay } from "node:timers/promises";
import { startViewers, stream } from "./measuring.ts";

export const SIDE_BY_SIDE = {
  streaming: (model, start) => costsOfReply(model, start, 2000),

  async footprint(model, start) {
    const { server, workingMs } = await secondStart(model, start);
    return {
      "Start to ready, ms": server.readyMs,
      "Start to first request to the model, ms": workingMs,
      "Memory after 50 one-turn sessions, MB": await megabytesAfter(model, server, 50),
    };
  },

  async footprintTenfold(model, start) {
    const { server: used } = await secondStart(model, start);
    const megabytes = await megabytesAfter(model, used, 500);
    const { server, workingMs } = await startAgain(model, start, used);
    return {
      "Start to ready after 500 sessions, ms": server.readyMs,
      "Start to first request to the model after 500 sessions, ms": workingMs,
      "Memory after 500 one-turn sessions, MB": megabytes,
    };
  },
};

/** For Pier alone, since each run takes over three minutes. */
export const streamingTenfold = (model, start) => costsOfReply(model, start, 20_000);

async function costsOfReply(model, start, tokens) {
  const server = await start(model);
  const viewers = startViewers(server);
  await stream(model, server, viewers, { each: 10, tokens: 2000, rate: 1000 });
  const one = await stream(model, server, viewers, { each: 1, tokens, rate: 200 });
  const hundred = await stream(model, server, viewers, { each: 100, tokens, rate: 200 });
  const reply = `${tokens.toLocaleString("en-US")} tokens`;
  return {
    "CPU per token, 1 viewer, ms": one.cpuMs / tokens,
    "CPU per token, 100 viewers, ms": hundred.cpuMs / tokens,
    "Token to viewer p99, 1 viewer, ms": one.p99,
    "Token to viewer p99, 100 viewers, ms": hundred.p99,
    [`Bytes for ${reply}, 1 viewer, KB`]: one.bytes / 1000,
    [`Bytes for ${reply}, each of 100 viewers, KB`]: hundred.bytes / 1000,
  };
}

/** Each server has things to do on its very first start, so the second is measured. */
async function secondStart(model, start) {
  const first = await start(model);
  await stream(model, first, startViewers(first), { tokens: 20 });
  return startAgain(model, start, first);
}

/** Starts a server on the data of `earlier`, and prompts a new session at once. */
async function startAgain(model, start, earlier) {
  await earlier.stop("SIGTERM");
  const server = await start(model, { box: earlier.box });
  const job = model.job({ tokens: 20 });
  await server.prompt(await server.create(), job.prompt);
  while (job.sentAt.length === 0) await delay(5);
  return { server, workingMs: job.sentAt[0] - server.startedAt };
}

/** The session that `startAgain` prompted counts as the first. */
async function megabytesAfter(model, server, sessions) {
  const viewers = startViewers(server);
  for (let count = 1; count < sessions; count++) await stream(model, server, viewers, { tokens: 200 });
  await delay(2000);
  return server.pssBytes() / 1e6;
}
