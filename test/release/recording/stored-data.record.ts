/** Has a release write a SQLite and a PostgreSQL database, and records what it shows of them. */

import { mkdirSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { message, startBridge } from "../../support/chat.ts";
import { PIXEL, putInPi } from "../../support/files.ts";
import { scriptModel } from "../../support/pier.ts";
import { connectWith, serveWith } from "../../support/release/builds.ts";
import { hasRecord, saveRecord } from "../../support/release/records.ts";
import { RELEASES } from "../../support/release/releases.ts";
import { NEUTRAL_DIRECTORY, POSTGRES, SQLITE } from "../../support/release/stored-data.ts";
import { startPostgres } from "../../support/services/databases.ts";
import { bash, gate, say, think } from "../../support/services/model.ts";
import { readChat, readLists, readSession } from "../../support/shown.ts";
import { ask, liveText, until } from "../../support/views.ts";

const IMAGE = { mimeType: "image/png", data: PIXEL };

/** A word of a name, of a branch that was left, of a large value, of a deleted session, and of other scripts. */
const QUERIES = ["lighthouse", "walrus", "aardvark", "forgotten", "cafe", "灯塔"];

/** It is still running when the server is killed, and ends soon after, so that it leaves no process behind. */
const LASTS_AS_LONG_AS_THE_SERVER = "echo started; while kill -0 $PPID; do sleep 0.1; done";

async function makeBranches({ client, model }) {
  const session = await client.create({ name: "The lighthouse", key: "create-key", spendingCap: 5 });
  model.reply(think("A tool will tell."), bash("echo from a tool"));
  model.reply(say("The café is by the 灯塔."));
  const prompt = await session.prompt("First question", { key: "prompt-key" });
  await session.settled();
  await ask(session, "About a walrus");
  const [forkPoint, edited] = session.view.items.slice(-3);
  await session.edit(edited.id, "About a seal");
  await session.settled();
  await session.shell("echo from a person");
  await until(session, ({ items }) => items.at(-1).kind === "shell");
  await session.setApprovals("ask");

  const fork = await client.fork(session.id, { item: forkPoint.id, name: "The fork", key: "fork-key" });
  await ask(fork, "Only in the fork");
  return { branches: session.id, fork: fork.id, prompt: prompt.id };
}

async function makeLinks({ client }, session) {
  const viewer = await client.share(session, { role: "viewer", label: "Vera", key: "share-key" });
  const driver = await client.share(session, { role: "driver", label: "Dora", expiresInMs: 1e13 });
  const revoked = await client.share(session, { role: "driver" });
  await client.revoke(revoked.link.id);
  return { viewer: viewer.token, driver: driver.token, revoked: revoked.token };
}

/** The reply takes more than one chunk. */
async function makeLargeValues({ client, model }) {
  const session = await client.create();
  model.reply(bash(`: ${"long arguments ".repeat(5000)}`));
  model.reply(say("An aardvark. ", "A line of a long reply, with é and 😀.\n".repeat(5000), "The end."));
  await ask(session, "Look at this", { images: [IMAGE] });
  return session.id;
}

async function makeArchived({ client }) {
  const session = await client.create();
  await ask(session, "To be archived");
  await session.archive();
  return session.id;
}

async function makeDeleted({ client }) {
  const session = await client.create();
  await ask(session, "To be forgotten");
  await client.delete(session.id, { key: "delete-key" });
  return session.id;
}

async function makeQueue({ client, model }) {
  const session = await client.create();
  model.reply(say("Half a reply"), gate());
  await session.prompt("To be stopped");
  await until(session, (view) => liveText(view) === "Half a reply");
  await session.steer("A steer");
  await session.followUp("A follow-up");
  await session.followUp("With an image", { images: [IMAGE] });
  await session.abort();
  await session.settled();
  return session.id;
}

/** Leaves a tool running, for the server to be killed under. */
async function makeOpenCall({ client, model }) {
  const session = await client.create();
  model.reply(bash(LASTS_AS_LONG_AS_THE_SERVER));
  await session.prompt("To be interrupted");
  await until(session, (view) => liveText(view).includes("started"));
  await session.followUp("After the interruption");
  return session.id;
}

/** One reply is sent, one is refused for good, and one never gets an answer. */
async function makeChat({ client, bridge, host }) {
  const events = ["Pier, one", "Pier, two", "Pier, three"].map((words) => message(words));
  const answers = [200, 400, new Promise(() => {})];
  let session = null;
  for (const [index, event] of events.entries()) {
    bridge.answer = () => answers[index];
    session = (await bridge.post(host, event)).session;
    await bridge.find(Boolean, index);
  }
  await (await client.attach(session)).settled();
  return { session, event: events[0] };
}

async function record(release, store, place) {
  // pi's own system prompt names the folder that it is installed in, and is stored with a session.
  putInPi("SYSTEM.md", "You are a scripted model.");
  const [model, bridge] = await Promise.all([scriptModel(), startBridge()]);
  const flags = [...place.flags, "--channels", bridge.file(), "--lease", "4s"];
  const host = await serveWith(release, flags, { dataDir: place.dataDir, workspace: NEUTRAL_DIRECTORY });
  const world = { model, bridge, host, client: await connectWith(release, host, { name: "Olive" }) };

  const { branches, fork, prompt } = await makeBranches(world);
  const tokens = await makeLinks(world, branches);
  const large = await makeLargeValues(world);
  const archived = await makeArchived(world);
  const deleted = await makeDeleted(world);
  const queue = await makeQueue(world);
  const { session: chat, event } = await makeChat(world);
  const interrupted = await makeOpenCall(world);
  world.client.close();
  await host.stop("SIGKILL");
  await host.start();
  const watcher = await connectWith(release, host);
  await until(await watcher.attach(interrupted), ({ paused }) => paused === "interrupted");
  await bridge.find(Boolean, 3);
  watcher.close();
  // A clean stop empties SQLite's write-ahead log, which would otherwise be most of the fixture.
  await host.stop("SIGINT");

  // Read after a restart, so that the record holds only what is stored.
  await host.start();
  await bridge.find(Boolean, 4);
  const client = await connectWith(release, host, { name: "Olive" });
  const ids = { branches, fork, large, archived, queue, chat, interrupted };
  const shown = { lists: await readLists(client, QUERIES), chat: await readChat(client, chat), sessions: {} };
  for (const [name, id] of Object.entries(ids)) shown.sessions[name] = await readSession(client, id);
  expect(shown.chat.replies.map(({ status }) => status)).toEqual(["pending", "failed", "sent"]);

  // The release has recovered `interrupted` itself. This one it leaves to whichever server comes next.
  const crashed = await makeOpenCall({ client, model });
  const beforeCrash = await readSession(client, crashed);
  await host.stop("SIGKILL");

  mkdirSync(release.records, { recursive: true });
  store.save(release, place, host.token);
  saveRecord(release, store.name, { ids: { ...ids, crashed, deleted, prompt }, tokens, event, shown, beforeCrash });
}

describe.each(RELEASES)("$version", (release) => {
  test.skipIf(hasRecord(release, SQLITE.name))("SQLite", async () => {
    await record(release, SQLITE, await SQLITE.empty());
  });

  test.skipIf(hasRecord(release, POSTGRES.name))("PostgreSQL", async () => {
    const postgres = await startPostgres();
    onTestFinished(postgres.remove);
    await record(release, POSTGRES, await POSTGRES.empty(postgres));
  });
});
