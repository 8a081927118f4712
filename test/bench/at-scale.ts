/** Pier alone: crowds, long sessions and large stores. */

import { execFile } from "node:child_process";
import { statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { promisify } from "node:util";
import { conversation, entry, header, toJsonl, user } from "../support/session-files.ts";
import { ask, lines, loadAll } from "../support/views.ts";
import { check, longestGap, startViewers, stream, timed, typicalMs } from "./measuring.ts";
import { ROOT } from "./subjects.ts";
import { textOf } from "./text.ts";

const WARM_UP = { each: 10, tokens: 2000, rate: 1000 };
const BUSY = { each: 3, rate: 50, apartMs: 20 };

/** As pi would have left it: a compaction every 500 entries, which keeps the last 20. */
function compacted(length, bytes) {
  const entries = conversation(length, (index) => `Message ${index} ${"and so on ".repeat(bytes / 10)}`);
  for (let index = 499; index < length - 100; index += 500) {
    const compaction = { summary: "So far, so good.", firstKeptEntryId: `e${index - 19}`, tokensBefore: 100_000 };
    entries[index] = entry("compaction", `e${index}`, `e${index - 1}`, compaction);
  }
  return entries;
}

export const AT_SCALE = {
  async thousand(model, start) {
    const server = await start(model);
    const viewers = startViewers(server);
    await stream(model, server, viewers, WARM_UP);
    const { cores, p99, stretch } = await stream(model, server, viewers, { each: 1000, tokens: 2000, rate: 200 });
    return {
      "1,000 viewers: cores": cores,
      "1,000 viewers: p99, ms": p99,
      "1,000 viewers: the run's time against the model's": stretch,
    };
  },

  async crowd(model, start) {
    const server = await start(model);
    const viewers = startViewers(server);
    await stream(model, server, viewers, WARM_UP);
    const client = await server.connect();
    // Only prompts, so that a viewer's text is that of the reply to come.
    const prompt = (_, index) => user(`e${index}`, index ? `e${index - 1}` : null, "and so on ".repeat(80));
    const page = Array.from({ length: 40 }, prompt);
    const gather = async (count) => {
      const { session } = await client.import(toJsonl([header({ id: `for-${count}`, cwd: server.box.cwd }), ...page]));
      const cpuBefore = server.cpuMs();
      await viewers.open([session], count);
      return { session, cpuEach: (server.cpuMs() - cpuBefore) / count };
    };
    const few = await gather(1000);
    await gather(1);
    const before = { ...(await server.memory()), rss: server.residentBytes() };
    const { session, cpuEach } = await gather(10_000);

    await server.prompt(session, model.job({ tokens: 1000, rate: 200 }).prompt);
    await delay(1000);
    const reconnectMs = await timed(viewers.reconnect);
    await viewers.expect(1000);
    const uncollected = server.residentBytes();
    const after = { ...(await server.memory()), rss: server.residentBytes() };
    const held = ({ heapUsed, external }) => heapUsed + external;
    return {
      "10,000 viewers reconnecting mid-reply: all attached after, s": reconnectMs / 1000,
      "10,000 viewers: heap and buffers each, collected, KB": (held(after) - held(before)) / 1e7,
      "10,000 viewers: resident memory each, collected, KB": (after.rss - before.rss) / 1e7,
      "10,000 viewers: resident memory each, not collected, KB": (uncollected - before.rss) / 1e7,
      "10,000 viewers: peak resident memory, MB": server.peakBytes() / 1e6,
      "CPU per joining viewer, 10,000 against 1,000": cpuEach / few.cpuEach,
    };
  },

  busy: (model, start) => costsOfBusy(model, start, 100),

  /** Goes up or down from 100 sessions in tens, to the most that keep up with the model and have a p99 under 100 ms. */
  async capacity(model, start) {
    const server = await start(model);
    const viewers = startViewers(server);
    await stream(model, server, viewers, { ...BUSY, sessions: 20, tokens: 100, turns: 4 });
    const carries = async (sessions) => {
      const { p99, stretch } = await stream(model, server, viewers, { ...BUSY, sessions, tokens: 750, turns: 5 });
      return p99 < 100 && stretch < 1.1;
    };
    let sessions = 100;
    while (sessions > 0 && !(await carries(sessions))) sessions -= 10;
    if (sessions === 100) while (await carries(sessions + 10)) sessions += 10;
    return { "Busy sessions that the machine carries": sessions };
  },

  async long(model, start) {
    const first = await start(model);
    const { cwd } = first.box;
    const client = await first.connect();
    await client.import(toJsonl([header({ id: "short", cwd }), ...compacted(100, 780)]));
    first.box.put("long.jsonl", toJsonl([header({ id: "long", cwd }), ...compacted(100_000, 780)]));
    const file = join(first.box.home, "long.jsonl");
    check(statSync(file).size >= 1e8, "the file is under 100 MB");

    const viewers = startViewers(first);
    await stream(model, first, viewers, WARM_UP);
    const [other, job] = [await first.create(), model.job({ tokens: 1e6, rate: 20 })];
    await viewers.open([other], 1);
    await first.prompt(other, job.prompt);
    while (job.sentAt.length === 0) await delay(10);
    // From another process, since the upload would hold up the model in this one.
    const command = [join(ROOT, "scripts/pier.js"), "import", file];
    const importMs = await timed(() =>
      promisify(execFile)(process.execPath, command, { env: { ...first.box.env, PIER_TOKEN: first.token } }),
    );
    const session = await client.attach("long");
    const turnMs = await timed(() => ask(session, model.job({ tokens: 20, turns: 2 }).prompt));
    const answer = lines(session).at(-1);
    check(answer === `assistant: ${textOf(20).slice(40)}`, `the long session ended with "${answer}"`);
    await delay(200);
    job.stopped = true;
    const [{ arrivals }] = await viewers.expect(job.sentAt.length);

    await first.stop("SIGINT");
    return {
      "Importing 100 MB, s": importMs / 1000,
      "Loading its agent and running a turn with a tool call, s": turnMs / 1000,
      "Longest gap meanwhile in a stream of 20 tokens/s, ms": longestGap(arrivals),
      ...(await attaching(await start(model, { box: first.box, flags: ["--unload-after", "1ms"] }))),
    };
  },

  async many(model, start) {
    const server = await start(model);
    const client = await server.connect();
    let stored = 0;
    const costsAt = async (count) => {
      for (; stored < count; stored++) {
        const entries = conversation(4, (index) => `Why does step ${index} of build ${stored} fail?`);
        await client.import(toJsonl([header({ id: `s${stored}`, cwd: server.box.cwd }), ...entries]));
      }
      const list = await typicalMs(async () =>
        check((await client.list()).sessions.length === 50, "the list is short"),
      );
      const searching = (query, hits) =>
        typicalMs(async () => check((await client.search(query)).hits.length === hits, `wrong hits for ${query}`));
      return {
        list,
        words: await searching("build fail", 20),
        prefix: await searching("step bui", 20),
        absent: await searching('"fail build"', 0),
      };
    };
    const [few, many] = [await costsAt(100), await costsAt(10_000)];
    return {
      "List at 10,000 sessions, ms": many.list,
      "List, 10,000 sessions against 100": many.list / few.list,
      "Search at 10,000 sessions, ms": many.words,
      "Search for words, 10,000 sessions against 100": many.words / few.words,
      "Search for a word's start, 10,000 sessions against 100": many.prefix / few.prefix,
      "Search for an absent phrase of common words, ms": many.absent,
      "Search for that phrase, 10,000 sessions against 100": many.absent / few.absent,
    };
  },

  async cycles(model, start) {
    const server = await start(model, { flags: ["--unload-after", "100ms"] });
    const client = await server.connect();
    const memoryAfter = async (cycles) => {
      const worker = async () => {
        for (let count = 0; count < cycles / 4; count++) {
          const session = await client.create();
          await ask(session, "Go");
          check(lines(session)[1] === `assistant: ${textOf(20)}`, "a reply is wrong");
          session.detach();
        }
      };
      await Promise.all(Array.from({ length: 4 }, worker));
      await delay(500);
      return { heap: (await server.memory()).heapUsed / 1e6, resident: server.residentBytes() / 1e6 };
    };
    const [early, late] = [await memoryAfter(1000), await memoryAfter(4000)];
    return {
      "The server's heap after 1,000 cycles, MB": early.heap,
      "The server's heap after 5,000 cycles, MB": late.heap,
      "Resident memory after 1,000 cycles, MB": early.resident,
      "Resident memory after 5,000 cycles, MB": late.resident,
    };
  },

  async tenfold(model, start) {
    const server = await start(model);
    const client = await server.connect();
    const sleeper = {
      name: "bash",
      arguments: '{"command":"for i in 1 2 3 4 5; do echo $i; sleep 0.2; done"}',
      prints: "5",
    };
    const works = {
      "token of a reply, 100,000 against 10,000": async (session, times) => {
        await ask(session, model.job({ tokens: 10_000 * times, rate: 20_000 }).prompt);
        check(lines(session)[1] === `assistant: ${textOf(10_000 * times)}`, "a long reply is wrong");
      },
      "queued prompt, 100 against 10": async (session, times) => {
        const held = Promise.withResolvers();
        await session.prompt(model.job({ tokens: 20, held: held.promise }).prompt);
        for (let count = 1; count < 10 * times; count++) await session.followUp("And then ".repeat(30));
        held.resolve();
        await session.settled();
        await loadAll(session);
        const replies = lines(session).filter((line) => line === `assistant: ${textOf(20)}`);
        check(replies.length === 10 * times, "the queue did not run");
      },
      "live tool, 200 against 20": async (session, times) => {
        await ask(session, model.job({ tokens: 20, turns: 2, calls: 20 * times, tool: sleeper }).prompt);
        check(lines(session).at(-2) === "tool: 1\n2\n3\n4\n5", "a tool's output is wrong");
      },
    };
    const figures = {};
    for (const [name, work] of Object.entries(works)) {
      const cpuEach = async (times, repeats) => {
        const before = server.cpuMs();
        for (let count = 0; count < repeats; count++) await work(await client.create(), times);
        return (server.cpuMs() - before) / times / repeats;
      };
      await cpuEach(1, 2);
      const usual = await cpuEach(1, 3);
      figures[`CPU per ${name}`] = (await cpuEach(10, 1)) / usual;
    }
    return figures;
  },
};

/** Far more than two cores carry. The replies come late, but every one must still be right. */
export const busyTenfold = (model, start) => costsOfBusy(model, start, 1000);

async function costsOfBusy(model, start, sessions) {
  const server = await start(model);
  const viewers = startViewers(server);
  await stream(model, server, viewers, { ...BUSY, sessions: 20, tokens: 100, turns: 4 });
  const all = await stream(model, server, viewers, { ...BUSY, sessions, tokens: 750, turns: 5 });
  const name = `${sessions.toLocaleString("en-US")} sessions`;
  return {
    [`${name}: cores`]: all.cores,
    [`${name}: the server's thread`]: all.mainThread,
    [`${name}: p99, ms`]: all.p99,
    [`${name}: the slowest run's time against the model's`]: all.stretch,
    [`${name}: CPU per session, ms`]: all.cpuMs / sessions,
  };
}

/** Each attach finds the session unloaded, and the server idle. The server's other caches, and the system's, are warm. */
async function attaching(server) {
  const client = await server.connect();
  while ((await client.search("absent")).indexing) await delay(500);
  const coldMs = async (id) => {
    const times = [];
    for (let count = 0; count < 41; count++) {
      times.push(await timed(async () => (await client.attach(id)).detach()));
      await delay(20);
    }
    return times.toSorted((a, b) => a - b)[20];
  };
  await coldMs("short");
  const [short, long] = [await coldMs("short"), await coldMs("long")];
  const viewers = startViewers(server);
  return {
    "Cold attach at 100,000 items, ms": long,
    "Cold attach, 100,000 items against 100": long / short,
    "Cold attach, KiB": (await viewers.open(["long"], 1)) / 1024,
    "Reconnect to an unchanged session, KiB": (await viewers.reconnect()) / 1024,
  };
}
