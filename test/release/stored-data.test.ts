/** Today's server, on the data that each release wrote. */

import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { message, startBridge } from "../support/chat.ts";
import { PIXEL } from "../support/files.ts";
import { scriptModel } from "../support/pier.ts";
import { connectWith, serveWith } from "../support/release/builds.ts";
import { loadRecord } from "../support/release/records.ts";
import { RELEASES, TODAY } from "../support/release/releases.ts";
import { FAKE_TOKEN, NEUTRAL_DIRECTORY, POSTGRES, SQLITE } from "../support/release/stored-data.ts";
import { HAS_SERVICES, startPostgres } from "../support/services/databases.ts";
import { textOfMessage } from "../support/services/model.ts";
import { readChat, readLists, readSession } from "../support/shown.ts";
import { ask, lines, until } from "../support/views.ts";

let postgres = null;

beforeAll(async () => {
  if (HAS_SERVICES) postgres = await startPostgres();
});

afterAll(() => postgres?.remove());

/** The chat's bridge holds every reply back until `deliver` is called. */
async function open(release, store) {
  const [model, bridge] = await Promise.all([scriptModel(), startBridge()]);
  const answer = Promise.withResolvers();
  bridge.answer = () => answer.promise;
  const { dataDir, flags } = await store.restore(release, postgres);
  const place = { dataDir, workspace: NEUTRAL_DIRECTORY };
  const host = await serveWith(TODAY, [...flags, "--channels", bridge.file()], place);
  const client = await connectWith(TODAY, { url: host.url, token: FAKE_TOKEN });
  return { ...loadRecord(release, store.name), model, bridge, host, client, deliver: () => answer.resolve(200) };
}

async function showsWhatTheReleaseShowed({ client, ids, shown }) {
  for (const [name, session] of Object.entries(shown.sessions)) {
    expect(await readSession(client, ids[name]), name).toMatchObject(session);
  }
  expect(await readChat(client, ids.chat)).toMatchObject(shown.chat);

  const lists = await readLists(client, Object.keys(shown.lists.search));
  // The release made this session after it had shown its lists.
  const sessions = lists.sessions.filter(({ id }) => id !== ids.crashed);
  expect(sessions).toHaveLength(lists.sessions.length - 1);
  expect({ ...lists, sessions }).toMatchObject(shown.lists);
}

async function recoversTheCrash({ client, ids, shown, beforeCrash }) {
  await until(await client.attach(ids.crashed), ({ paused }) => paused === "interrupted");
  const { items, queued, exported } = await readSession(client, ids.crashed);
  expect(items.slice(0, -2)).toMatchObject(beforeCrash.items);
  expect(exported.slice(0, beforeCrash.exported.length)).toMatchObject(beforeCrash.exported);
  expect(queued).toMatchObject(beforeCrash.queued);
  const [{ callId }] = beforeCrash.items.at(-1).content;
  expect(items.slice(-2)).toMatchObject([
    { kind: "tool", callId, failed: true },
    { kind: "notice", code: shown.sessions.interrupted.items.at(-1).code },
  ]);
}

async function honoursKeys({ client, model, ids, shown }) {
  const requests = model.requests.length;
  const session = await client.create({ name: "The lighthouse", key: "create-key", spendingCap: 5 });
  expect(session.id).toBe(ids.branches);
  expect(await session.prompt("First question", { key: "prompt-key" })).toEqual({ id: ids.prompt });
  await expect(session.prompt("Another", { key: "prompt-key" })).rejects.toMatchObject({ code: "key_conflict" });

  const forkPoint = shown.sessions.fork.items.at(-3).id;
  expect((await client.fork(session.id, { item: forkPoint, name: "The fork", key: "fork-key" })).id).toBe(ids.fork);
  const { link } = await client.share(session.id, { role: "viewer", label: "Vera", key: "share-key" });
  expect(link).toMatchObject(shown.lists.links[0]);
  await client.delete(ids.deleted, { key: "delete-key" });
  await expect(client.delete(ids.deleted)).rejects.toMatchObject({ code: "not_found" });
  expect(model.requests).toHaveLength(requests);
}

async function honoursLinks({ host: { url }, model, ids, tokens }) {
  await expect(connectWith(TODAY, { url, token: tokens.revoked })).rejects.toMatchObject({ code: "unauthorized" });
  const viewer = await connectWith(TODAY, { url, token: tokens.viewer });
  const driver = await connectWith(TODAY, { url, token: tokens.driver });
  const watched = await viewer.attach(ids.branches);
  await expect(watched.prompt("No")).rejects.toMatchObject({ code: "forbidden" });
  await expect(driver.attach(ids.fork)).rejects.toMatchObject({ code: "forbidden" });

  await ask(await driver.attach(ids.branches), "From the driver");
  await expect.poll(() => lines(watched).at(-1)).toBe("assistant: echo: From the driver");
  expect(watched.view.items.at(-2).by).toMatchObject({ name: "Dora", role: "driver" });
  const prompts = model.context.filter(({ role }) => role === "user").map(textOfMessage);
  expect(prompts).toEqual([
    "First question",
    "About a seal",
    expect.stringContaining("from a person"),
    "From the driver",
  ]);
}

async function changesBranch({ client, ids, shown }) {
  const session = await client.attach(ids.branches);
  const left = shown.lists.search.walrus.at(-1).item;
  await session.navigate(left, { tip: true });
  await ask(session, "More on the walrus");
  expect(lines(session).slice(-4)).toEqual([
    "user: About a walrus",
    "assistant: echo: About a walrus",
    "user: More on the walrus",
    "assistant: echo: More on the walrus",
  ]);
  const { hits } = await client.search("walrus");
  expect(hits).toHaveLength(shown.lists.search.walrus.length + 2);
}

async function resumesRuns({ client, model, ids }) {
  for (const id of [ids.interrupted, ids.crashed]) {
    const session = await client.attach(id);
    model.reply({ content: "Going on." });
    await session.resume();
    await session.settled();
    expect(lines(session).slice(-3)).toEqual([
      "assistant: Going on.",
      "user: After the interruption",
      "assistant: echo: After the interruption",
    ]);
    const results = model.context.filter(({ role }) => role === "tool").map(textOfMessage);
    expect(results).toEqual([expect.stringMatching(/interrupted/i)]);
  }
}

async function runsTheQueue({ client, ids }) {
  const session = await client.attach(ids.queue);
  await session.resume();
  await session.settled();
  expect(lines(session).filter((line) => line.startsWith("user"))).toEqual([
    "user: To be stopped",
    "user: A steer",
    "user: A follow-up",
    "user: With an image",
  ]);
  expect(session.view).toMatchObject({ queue: [], paused: null });
  const image = session.view.items.at(-2).content.find(({ type }) => type === "image");
  expect(await session.fetch(image.data)).toEqual(PIXEL);
}

async function deliversReplies({ client, bridge, host, ids, shown, event, deliver }) {
  const [pending, failed] = shown.chat.replies;
  const session = await client.attach(ids.chat);
  const statuses = async () => (await session.readChat("replies")).records.map(({ status }) => status);
  deliver();
  await expect.poll(statuses).toEqual(["sent", "failed", "sent"]);
  await session.redeliver();
  await expect.poll(statuses).toEqual(["sent", "sent", "sent"]);
  expect(bridge.records).toMatchObject([
    { id: pending.id, text: pending.text },
    { id: failed.id, text: failed.text },
  ]);

  expect(await bridge.post(host, event)).toMatchObject({ session: ids.chat, duplicate: true });
  const next = message("Pier, four", "ann", { id: "after-the-upgrade" });
  expect(await bridge.post(host, next)).toMatchObject({ session: ids.chat, duplicate: false });
  expect((await bridge.find(Boolean, 2)).text).toContain("Pier, four");
}

async function takesAccounts({ client, host, ids }) {
  const { id } = await client.team.add({ name: "Ann" });
  const ann = await connectWith(TODAY, { url: host.url, token: (await client.team.createToken({ user: id })).token });
  expect([(await ann.list()).sessions, (await ann.search("walrus")).hits]).toEqual([[], []]);
  await client.team.share(ids.branches, id, "viewer");
  expect((await ann.list()).sessions).toMatchObject([{ id: ids.branches }]);
  expect((await ann.attach(ids.branches)).role).toBe("viewer");
}

describe.each(RELEASES)("the data of $version", (release) => {
  for (const store of [SQLITE, POSTGRES]) {
    // One server does for all the steps, since starting it takes longer than they do.
    test.skipIf(store === POSTGRES && !HAS_SERVICES)(`opens whole in ${store.name}, and goes on`, async () => {
      const world = await open(release, store);
      await showsWhatTheReleaseShowed(world);
      await deliversReplies(world);
      await recoversTheCrash(world);
      await honoursKeys(world);
      await honoursLinks(world);
      await changesBranch(world);
      await resumesRuns(world);
      await runsTheQueue(world);
      await takesAccounts(world);
    });
  }
});
