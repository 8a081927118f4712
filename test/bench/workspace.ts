/** What checkpoints and terminals cost. */

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { spawn as spawnPty } from "@lydell/node-pty";
import { takeCheckpoint } from "../../dist/server/workspace/checkpoints/take.js";
import { check, longestGap, percentile, startViewers, stream, timed } from "./measuring.ts";
import { sandbox } from "./processes.ts";

const FILES = 20_000;
const FILES_PER_DIRECTORY = 20;
/** One checkpoint refuses more than 100,000. */
const NEW_FILES_AT_ONCE = 50_000;
const REPEATS = 31;
const KEYS = 300;
const TOKENS = 4000;

/** Longer than the time for which a changed file is read again at each checkpoint. */
const SETTLE_MS = 2500;

export const checkpoints = () => checkpointCosts(FILES);
export const checkpointsTenfold = () => checkpointCosts(10 * FILES);

async function checkpointCosts(files) {
  const box = sandbox();
  box.put("work/.gitignore", "node_modules/\n*.log\n");
  const options = { cwd: box.cwd, env: box.env, stdio: "ignore" };
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=b", "-c", "user.email=b@b", "-c", "gc.auto=0", ...args], options);
  git("init");

  const place = { root: box.cwd, store: join(box.cwd, "../store"), dataDir: undefined };
  let first = 0;
  for (let from = 0; from < files; from += NEW_FILES_AT_ONCE) {
    for (let file = from; file < Math.min(files, from + NEW_FILES_AT_ONCE); file++) addFile(box, file);
    await delay(SETTLE_MS);
    git("add", ".");
    git("commit", "-m", "more");
    first += await timed(() => takeCheckpoint(place));
  }

  const [status, unchanged, changed] = [[], [], []];
  for (let repeat = 0; repeat < REPEATS; repeat++) {
    status.push(await timed(() => once(spawn("git", ["status"], options), "close")));
    unchanged.push(await timed(() => takeCheckpoint(place)));
  }
  for (let repeat = 0; repeat < REPEATS; repeat++) {
    box.put("work/part-0/module-0/file-0.ts", String(repeat));
    changed.push(await timed(() => takeCheckpoint(place)));
  }
  const size = `${files.toLocaleString("en-US")} files`;
  return {
    [`${size}: \`git status\`, ms`]: percentile(status, 0.5),
    [`${size}: a checkpoint with nothing changed, ms`]: percentile(unchanged, 0.5),
    [`${size}: that checkpoint against \`git status\``]: percentile(unchanged, 0.5) / percentile(status, 0.5),
    [`${size}: a checkpoint with one file changed, ms`]: percentile(changed, 0.5),
    [`${size}: storing them for the first time, ms`]: first,
  };
}

function addFile(box, file) {
  const directory = Math.floor(file / FILES_PER_DIRECTORY);
  const path = `work/part-${directory % 40}/module-${directory}/file-${file}.ts`;
  box.put(path, `export const value = ${file};\n`.repeat(40));
}

export const terminals = (model, start) => terminalCosts(model, start, 1);
export const terminalsTenfold = (model, start) => terminalCosts(model, start, 10);

async function terminalCosts(model, start, count) {
  const server = await start(model);
  return { ...(await echoCosts(server, count)), ...(await floodCosts(model, server, count)) };
}

/** Types into a terminal in each of `count` sessions in turn. */
async function echoCosts(server, count) {
  const client = await server.connect();
  let heard = () => {};
  const nextOutput = () =>
    new Promise((resolve) => {
      heard = resolve;
    });
  const listener = { screen: () => heard(), output: () => heard() };
  const opened = [];
  for (let index = 0; index < count; index++) {
    const session = await client.create();
    opened.push({ session, terminal: await session.terminals.attach((await session.terminals.open()).id, listener) });
  }
  const bare = spawnPty("cat", [], { env: server.box.env });
  bare.onData(() => heard());
  await delay(1000);
  for (const { terminal } of opened) terminal.write("cat\r");
  await delay(500);

  const echo = (terminal) => timed(() => Promise.all([nextOutput(), terminal.write("x")]));
  const [direct, served] = [[], []];
  for (let key = 0; key < KEYS; key++) {
    direct.push(await echo(bare));
    served.push(await echo(opened[key % count].terminal));
    await delay(20);
  }
  bare.kill();
  for (const { session, terminal } of opened) await session.terminals.close(terminal.id);

  const name = `What Pier adds to a key's echo, with ${count} open`;
  return {
    [`${name}: median, ms`]: percentile(served, 0.5) - percentile(direct, 0.5),
    [`${name}: p99, ms`]: percentile(served, 0.99) - percentile(direct, 0.5),
  };
}

/** Runs `yes` in a watched terminal in each of `count` sessions, while another session streams. */
async function floodCosts(model, server, count) {
  const viewers = startViewers(server);
  await stream(model, server, viewers, { tokens: 500, rate: 1000 });
  const client = await server.connect();
  const flooded = new Set();
  for (let index = 0; index < count; index++) {
    const session = await client.create();
    const heard = () => flooded.add(index);
    const terminal = await session.terminals.attach((await session.terminals.open()).id, {
      screen: heard,
      output: heard,
    });
    terminal.write("yes\r");
  }
  await delay(5000);

  flooded.clear();
  const early = server.residentBytes();
  const [other, job] = [await server.create(), model.job({ tokens: TOKENS, rate: 200 })];
  await viewers.open([other], 1);
  await server.prompt(other, job.prompt);
  const [{ arrivals }] = await viewers.expect(TOKENS);
  check(flooded.size === count, "a terminal printed nothing");
  return {
    [`\`yes\` in ${count}: growth of resident memory over 20 s, MB`]: (server.residentBytes() - early) / 1e6,
    [`\`yes\` in ${count}: longest gap in another session's stream, ms`]: longestGap(arrivals),
  };
}
