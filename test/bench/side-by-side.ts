/** The scenarios that the peers run too. Each resolves with its figures, by name and unit. */

import { setTimeout as delay } from "node:timers/promises";
import { startViewers, stream } from "./measuring.ts";

export const SIDE_BY_SIDE = {
  async streaming(model, start) {
    const server = await start(model);
    const viewers = startViewers(server);
    await stream(model, server, viewers, { each: 10, tokens: 2000, rate: 1000 });
    const one = await stream(model, server, viewers, { each: 1, tokens: 2000, rate: 200 });
    const hundred = await stream(model, server, viewers, { each: 100, tokens: 2000, rate: 200 });
    return {
      "CPU per token, 1 viewer, ms": one.cpuMs / 2000,
      "CPU per token, 100 viewers, ms": hundred.cpuMs / 2000,
      "Token to viewer p99, 1 viewer, ms": one.p99,
      "Token to viewer p99, 100 viewers, ms": hundred.p99,
      "Bytes for 2,000 tokens, 1 viewer, KB": one.bytes / 1000,
      "Bytes for 2,000 tokens, each of 100 viewers, KB": hundred.bytes / 1000,
    };
  },

  async footprint(model, start) {
    // Each server has things to do on its very first start, so the second is timed.
    const first = await start(model);
    await stream(model, first, startViewers(first), { tokens: 20 });
    await first.stop("SIGTERM");
    const server = await start(model, { box: first.box });
    const job = model.job({ tokens: 20 });
    await server.prompt(await server.create(), job.prompt);
    while (job.sentAt.length === 0) await delay(5);
    const workingMs = job.sentAt[0] - server.startedAt;

    const viewers = startViewers(server);
    for (let count = 1; count < 50; count++) await stream(model, server, viewers, { tokens: 200 });
    await delay(2000);
    return {
      "Start to ready, ms": server.readyMs,
      "Start to first request to the model, ms": workingMs,
      "Memory after 50 one-turn sessions, MB": server.pssBytes() / 1e6,
    };
  },
};
