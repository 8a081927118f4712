/** What long sessions cost to keep, to import, to fork, to delete and to convert. */

import { randomBytes, randomUUID } from "node:crypto";
import { globSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { record } from "../../dist/server/agent/transcript/entries.js";
import { NO_FACTS } from "../../dist/server/common/entries.js";
import { AT_REST } from "../../dist/server/common/state.js";
import { openSqlite } from "../../dist/server/store/sqlite/open.js";
import { prepare, RELEASES } from "../support/release/releases.ts";
import { assistant, header, toJsonl, user } from "../support/session-files.ts";
import { timed } from "./measuring.ts";
import { sandbox } from "./processes.ts";
import { ROOT } from "./subjects.ts";
import { now } from "./text.ts";

const MB = 1e6;
const MESSAGE_LENGTH = 2000;
const IMAGE_BYTES = 225_000;

/** Prompts and replies in turn, with ids like pi's: eight random digits, which an index cannot keep in order. */
function conversation(length, contentOf) {
  const ids = new Set();
  while (ids.size < length) ids.add(randomBytes(4).toString("hex"));
  return [...ids].map((id, index, all) => (index % 2 ? assistant : user)(id, all[index - 1] ?? null, contentOf(index)));
}

/** Messages cut from Pier's own source, which index and compress as real code does. */
function codeEntries(bytes) {
  const files = globSync("{client,server}/**/*.ts", { cwd: ROOT }).sort();
  const source = files.map((file) => readFileSync(join(ROOT, file), "utf8")).join("");
  const textOf = (index) => {
    const start = (index * MESSAGE_LENGTH) % (source.length - MESSAGE_LENGTH);
    return source.slice(start, start + MESSAGE_LENGTH).toWellFormed();
  };
  const entryBytes = toJsonl(conversation(100, textOf)).length / 100;
  return conversation(Math.round(bytes / entryBytes), textOf);
}

function imageEntries(count) {
  const image = () => ({ type: "image", mimeType: "image/png", data: randomBytes(IMAGE_BYTES).toString("base64") });
  return conversation(2 * count, (index) => (index % 2 ? "A picture." : [image()]));
}

/** Resolves with the session's id, and the time until it could be read and until it could be searched. */
async function importEntries(server, client, entries) {
  const id = randomUUID();
  const file = Buffer.from(toJsonl([header({ id, cwd: server.box.cwd }), ...entries]));
  const readableMs = await timed(() => client.import(file));
  const indexingMs = await timed(async () => {
    while ((await client.search("absent", { session: id })).indexing) await delay(250);
  });
  return { id, readableMs, searchableMs: readableMs + indexingMs };
}

async function importedSize(server, entries) {
  await importEntries(server, await server.connect(), entries);
  // An orderly stop empties the write-ahead log.
  await server.stop("SIGINT");
  return statSync(join(server.box.home, ".pier/pier.db")).size / Buffer.byteLength(toJsonl(entries));
}

/** Stores each entry in a commit of its own, as a run does. Such entries cannot be compressed together. */
async function committedSize(entries) {
  const folder = join(sandbox().home, "data");
  mkdirSync(folder);
  const [id, state] = [randomUUID(), { ...NO_FACTS, ...AT_REST }];
  const store = await openSqlite(join(folder, "pier.db"));
  await store.create({ id, cwd: "/", header: "{}", createdAt: 0 }, { state, time: 0 });
  for (const entry of entries)
    await store.write(id, 0, { entries: [record(state, entry, state.head)], state, time: 0 });
  await store.close();
  return statSync(join(folder, "pier.db")).size / Buffer.byteLength(toJsonl(entries));
}

async function measureFork(server, client, id) {
  const cpuBefore = server.cpuMs();
  const fork = await client.fork(id);
  return { fork, forkMs: server.cpuMs() - cpuBefore };
}

async function costsOf(server, megabytes) {
  const client = await server.connect();
  const small = await importEntries(server, client, codeEntries((megabytes / 10) * MB));
  const large = await importEntries(server, client, codeEntries(megabytes * MB));
  const peakMb = server.peakBytes() / MB;
  const { fork, forkMs } = await measureFork(server, client, large.id);
  // The images stay, so that no deletion leaves a database small enough to be rewritten at once.
  await importEntries(server, client, imageEntries(100));
  await client.delete(fork.id);
  const [smallMs, largeMs] = [await timed(() => client.delete(small.id)), await timed(() => client.delete(large.id))];
  return {
    [`Importing ${megabytes} MB of code: readable after, s`]: large.readableMs / 1000,
    [`Importing ${megabytes} MB of code: searchable after, s`]: large.searchableMs / 1000,
    [`Importing ${megabytes} MB of code: peak resident memory, MB`]: peakMb,
    [`Forking ${megabytes} MB, s of CPU`]: forkMs / 1000,
    [`Deleting ${megabytes} MB, s`]: largeMs / 1000,
    [`Deleting ${megabytes} MB against ${megabytes / 10} MB`]: largeMs / smallMs,
  };
}

async function sizesOf(model, start, times) {
  const [imported, committed, images] = [30 * times, 10 * times, 100 * times];
  const name = "The database against JSONL, for";
  return {
    [`${name} ${imported} MB of imported code`]: await importedSize(await start(model), codeEntries(imported * MB)),
    [`${name} ${committed} MB of code from runs`]: await committedSize(codeEntries(committed * MB)),
    [`${name} ${images} images`]: await importedSize(await start(model), imageEntries(images)),
  };
}

export const sizes = (model, start) => sizesOf(model, start, 1);
export const sizesTenfold = (model, start) => sizesOf(model, start, 10);

export const storage = async (model, start) => costsOf(await start(model), 30);
export const storageTenfold = async (model, start) => costsOf(await start(model), 300);

/** Builds the first release if need be, and returns its version and the script that starts it. */
function firstRelease() {
  const [release] = RELEASES;
  prepare(release);
  return { version: release.version, script: relative(ROOT, join(release.root, "scripts/pier.js")) };
}

/** The target for a fork is set against the first release, so the two are measured one after the other. */
export async function forking(model, start) {
  const release = firstRelease();
  const costIn = async (script) => {
    const server = await start(model, { script });
    const client = await server.connect();
    const { id } = await importEntries(server, client, codeEntries(30 * MB));
    return (await measureFork(server, client, id)).forkMs;
  };
  const releasedMs = await costIn(release.script);
  return {
    [`Forking 30 MB in ${release.version}, s of CPU`]: releasedMs / 1000,
    [`Forking 30 MB in ${release.version}, against today`]: releasedMs / (await costIn(undefined)),
  };
}

/** The first release stores the sessions, and today's server is then started on its data. */
async function conversionOf(model, start, sessions) {
  const earlier = await start(model, { script: firstRelease().script });
  const client = await earlier.connect();
  for (let count = 0; count < sessions; count++) await importEntries(earlier, client, codeEntries(3 * MB));
  await client.close();
  await earlier.stop("SIGINT");

  const server = await start(model, { box: earlier.box });
  await server.longestBlockMs();
  while (!server.endOfLog().includes("all sessions have been converted")) await delay(20);
  const name = `Converting ${sessions} sessions of 3 MB`;
  return {
    [`${name}: ready after, s`]: server.readyMs / 1000,
    [`${name}: done after, s`]: (now() - server.startedAt) / 1000,
    [`${name}: longest block, ms`]: await server.longestBlockMs(),
  };
}

export const converting = (model, start) => conversionOf(model, start, 5);
export const convertingTenfold = (model, start) => conversionOf(model, start, 50);
