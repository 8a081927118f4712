/** What the scenarios have in common. */

import { join } from "node:path";
import { sandbox, start } from "./processes.ts";
import { ROOT } from "./subjects.ts";
import { now } from "./text.ts";

export function startViewers({ kind, url, token }) {
  const { ask } = start(process.execPath, [join(ROOT, "test/bench/viewers.ts")], { ...sandbox(), ipc: true });
  return {
    /** These three resolve with the bytes that a viewer has read on its connection. */
    open: (sessions, each) => ask({ request: "open", target: { kind, url, token }, sessions, each }),
    reconnect: () => ask({ request: "reconnect" }),
    bytes: () => ask({ request: "bytes" }),
    expect: (tokens) => ask({ request: "expect", tokens }),
  };
}

export function percentile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))];
}

export function longestGap(times) {
  return Math.max(...times.slice(1).map((at, index) => at - times[index]));
}

export async function timed(action) {
  const start = now();
  await action();
  return now() - start;
}

/** The median of many, after as many to warm up. */
export async function typicalMs(action, times = 41) {
  const all = [];
  for (let count = 0; count < 2 * times; count++) all.push(await timed(action));
  return percentile(all.slice(times), 0.5);
}

/** Runs one job in each of some new sessions, with viewers on each. Its costs are those from prompt to last viewer. */
export async function stream(model, server, viewers, { sessions: count = 1, each = 1, apartMs = 0, ...options }) {
  const jobs = new Map();
  while (jobs.size < count) jobs.set(await server.create(), model.job(options));
  const bytesBefore = await viewers.open([...jobs.keys()], each);
  const [cpuBefore, threadBefore, start] = [server.cpuMs(), server.mainThreadMs(), now()];

  const prompting = [...jobs].map(async ([session, { prompt }], index) => {
    await new Promise((resolve) => setTimeout(resolve, index * apartMs));
    await server.prompt(session, prompt);
  });
  const [timings] = await Promise.all([viewers.expect(options.tokens), ...prompting]);
  const [cpuMs, ms] = [server.cpuMs() - cpuBefore, now() - start];
  check(![...jobs.values()].some(({ toolFailed }) => toolFailed), "a tool's result is wrong");
  const took = [...jobs.values()].map(({ sentAt }, index) => sentAt.at(-1) - start - index * apartMs);
  const delays = timings.flatMap(({ session, arrivals }) =>
    arrivals.map((at, index) => at - jobs.get(session).sentAt[index]),
  );
  return {
    cpuMs,
    cores: cpuMs / ms,
    mainThread: (server.mainThreadMs() - threadBefore) / ms,
    /** The slowest job's time against the model's own. Latency does not show a stall between turns. */
    stretch: Math.max(...took) / ((options.tokens / options.rate) * 1000),
    median: percentile(delays, 0.5),
    p99: percentile(delays, 0.99),
    bytes: (await viewers.bytes()) - bytesBefore,
  };
}

export function check(holds, what) {
  if (!holds) throw new Error(`The run is broken: ${what}.`);
}
