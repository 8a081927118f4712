import dns from "node:dns";
import { syncBuiltinESMExports } from "node:module";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { pair } from "../../../client/index.ts";
import { LIMITS, TIMING } from "../../../protocol/limits.ts";
import { assertPublicHost, PUBLIC_RANGES } from "../../../server/notify/https.ts";
import { installExtension } from "../../support/files.ts";
import { holdSession } from "../../support/holder.ts";
import { connectTo, invite, startSession } from "../../support/pier.ts";
import { bash, fail, gate, say } from "../../support/services/model.ts";
import { startPushService } from "../../support/services/push.ts";
import { assistant } from "../../support/session-files.ts";
import { query } from "../../support/store.ts";
import { ask, nextDialog, until } from "../../support/views.ts";
import { shorten } from "../../support/workers.ts";

async function start(options) {
  const world = await startSession(options);
  const service = await startPushService();
  const unsent = () => query(world.host, "select json from records where kind = 'notification'").length;
  const subscriptions = () => query(world.host, "select id from subscriptions").length;
  const allSent = () => expect.poll(unsent).toBe(0);
  return { ...world, service, phone: await service.subscribe(world.client), unsent, allSent, subscriptions };
}

/** The stand-in is on loopback, where no guest may send the server. */
function treatLoopbackAsPublic() {
  PUBLIC_RANGES.push("loopback");
  onTestFinished(() => void PUBLIC_RANGES.pop());
}

test("each event is pushed, signed and encrypted, and only who asked gets words from the transcript", async () => {
  const { model, client, session, service, phone } = await start({ approvals: "ask" });
  const quoting = await service.subscribe(client, { withText: true });
  model.reply(bash("echo secret-command"));
  model.reply(say("secret-reply ".repeat(2000)));
  await session.prompt("secret-prompt");
  await Promise.all([phone.gets("waiting"), quoting.gets("waiting")]);
  await session.answer((await nextDialog(session)).id, { decision: "allow" });
  await Promise.all([phone.gets("waiting", "finished"), quoting.gets("waiting", "finished")]);
  await session.rename("Named");
  model.reply(fail(400, "secret-error"));
  await session.prompt("Again");
  for (const browser of [phone, quoting]) await browser.gets("waiting", "finished", "failed");

  expect(phone.received).toMatchObject([
    { session: session.id, title: expect.stringMatching(/^Session in /), body: "Needs your answer", waiting: 1 },
    { body: "Finished", waiting: 0 },
    { title: "Named", body: "Failed" },
  ]);
  expect(JSON.stringify(phone.received)).not.toContain("secret");
  expect(new Set(phone.received.map(({ headers }) => headers.topic)).size).toBe(1);
  expect(quoting.received).toMatchObject([
    { title: "secret-prompt", body: expect.stringMatching(/^Needs your answer: Allow bash\?.*secret-command/) },
    { body: expect.stringMatching(/^Finished: secret-reply/) },
    { body: expect.stringMatching(/^Failed: .*secret-error/) },
  ]);
});

test("a queue is told of once, at its end, and a run that somebody stopped is not told of", async () => {
  const { model, session, phone, allSent } = await start();
  const [first, second] = [gate(), gate()];
  model.reply(first, say("One"));
  await session.prompt("One");
  await session.followUp("Two");
  first.open();
  await phone.gets("finished");
  expect(model.requests).toHaveLength(2);

  model.reply(say("Half"), second);
  await session.prompt("Three");
  await until(session, ({ live }) => live.length > 0);
  await session.abort();
  await session.settled();
  await allSent();
  await phone.gets("finished");
});

test("a retry in a fork is told of, and so is a queue that ends in a command, but not a command alone", async () => {
  installExtension(`pi.registerCommand("noop", { handler: async () => {} });`);
  const { model, client, session, phone, allSent } = await start();
  model.reply(fail(400, "No"));
  await ask(session, "Go");
  await phone.gets("failed");
  const fork = await client.fork(session.id);
  await fork.retry(fork.view.head);
  await phone.gets("failed", "finished");

  const hold = gate();
  model.reply(hold, say("Done"));
  await session.prompt("Long");
  await hold.reached;
  await session.followUp("/noop");
  hold.open();
  await phone.gets("failed", "finished", "finished");
  await ask(session, "/noop");
  await allSent();
  await phone.gets("failed", "finished", "finished");
});

test("a session that a terminal holds is told of too", async () => {
  const { client, phone, allSent } = await start();
  const terminal = await holdSession(client);
  await terminal.show({ run: "r", dialogs: [{ id: "d", question: { kind: "confirm", title: "Sure?", text: "" } }] });
  await phone.gets("waiting");
  await terminal.report([assistant("a", null)], { leaf: "a" });
  await terminal.show({});
  await phone.gets("waiting", "finished");

  await terminal.show({ run: "compaction", compacting: true });
  await terminal.show({});
  await terminal.show({ run: "next" });
  await allSent();
  await phone.gets("waiting", "finished");
});

describe("somebody who is looking", () => {
  test("is sent nothing on any device, though a guest is, and is told of other sessions", async () => {
    treatLoopbackAsPublic();
    const world = await start();
    const { client, session, service, phone, unsent, allSent } = world;
    const guests = await service.subscribe((await invite(world, "viewer")).client);
    const other = await client.create();
    client.push.looking(session.id, true);
    await ask(session, "Watched");
    await ask(other, "Not watched");
    await Promise.all([phone.gets("finished"), guests.gets("finished")]);
    await expect.poll(unsent).toBe(1);

    client.push.looking(session.id, true);
    await allSent();
    expect([phone, guests].map(({ received }) => received.map((push) => push.session))).toEqual([
      [other.id],
      [session.id],
    ]);
  });

  test("is told after all, if the page stays open and nobody touches it", async () => {
    const { host, client, session, phone, unsent } = await start();
    client.push.looking(session.id, true);
    const otherTab = await host.connect();
    for (const looking of [true, false]) otherTab.push.looking(session.id, looking);
    await otherTab.list();
    await ask(session, "Go");
    const other = await client.create();
    await ask(other, "Not watched");
    await expect.poll(() => [unsent(), phone.received.map((push) => push.session)]).toEqual([1, [other.id]]);
    shorten({ lookingMs: 1 }, TIMING);
    await phone.gets("finished", "finished");
  });

  test("and then leaves is told of a question that is still open, but not of an ending", async () => {
    const { model, host, client, session, phone, allSent } = await start({ approvals: "ask" });
    client.push.looking(session.id, true);
    await ask(session, "Seen");
    client.push.looking(session.id, false);
    await allSent();

    client.push.looking(session.id, true);
    model.reply(bash("true"));
    await session.prompt("Go");
    await nextDialog(session);
    (await host.connect()).push.looking(session.id, false);
    client.push.looking(session.id, false);
    await phone.gets("waiting");
  });
});

describe("the push service", () => {
  test("can ask for a pause, which holds up nobody else, and then gets only the newest event", async () => {
    const { model, client, session, service, phone } = await start();
    const other = await service.subscribe(client);
    phone.answers.push([429, { "retry-after": "2" }]);
    await ask(session, "One");
    await other.gets("finished");
    await expect.poll(() => phone.attempts).toHaveLength(1);
    model.reply(fail(400, "No"));
    await session.prompt("Two");
    await phone.gets("failed");
    const [refused, taken] = phone.attempts;
    expect(taken.at - refused.at).toBeGreaterThan(1900);
  });

  test("is tried again after a restart, with the same key", async () => {
    const { host, session, phone, allSent } = await start();
    phone.status = 503;
    await ask(session, "Go");
    await expect.poll(() => phone.attempts.length).toBeGreaterThan(0);
    await host.stop();
    phone.status = 201;
    await host.start();
    await phone.gets("finished");
    await allSent();
    expect(query(host, "select running from sessions")).toEqual([{ running: 0 }]);
  });

  test("ends a subscription by answering 410", async () => {
    const { session, phone, allSent, subscriptions } = await start();
    phone.status = 410;
    await ask(session, "Go");
    await allSent();
    expect([subscriptions(), phone.attempts.length]).toEqual([0, 1]);
  });
});

describe("a subscription", () => {
  test("ends with its token, or when its browser says so", async () => {
    treatLoopbackAsPublic();
    const world = await start();
    const { host, client, session, service, allSent, subscriptions } = world;
    const { token, device } = await pair(await client.devices.offer());
    const [guest, leaver] = [await invite(world, "viewer"), await invite(world, "viewer")];
    const expiring = await client.share(session.id, { expiresInMs: 600_000 });
    const clients = [await connectTo(host.url, token), guest.client, await connectTo(expiring.url), leaver.client];
    const browsers = await Promise.all(clients.map((one) => service.subscribe(one)));
    await ask(session, "All");
    for (const browser of [world.phone, ...browsers]) await browser.gets("finished");

    // The browser that had the owner token is paired, and then signed out.
    await clients[0].push.subscribe(world.phone.subscription);
    await client.devices.signOut(device.id);
    expect(subscriptions()).toBe(3);
    browsers.push(await service.subscribe(client));
    await client.revoke(guest.link.id);
    await leaver.client.push.unsubscribe(browsers[3].subscription.endpoint);
    const owner = await connectTo(host.url, await client.rotateToken());
    const now = Date.now.bind(Date);
    vi.spyOn(Date, "now").mockImplementation(() => now() + 600_000);
    const fresh = await service.subscribe(owner);
    await ask(await owner.attach(session.id), "None");
    await fresh.gets("finished");
    await allSent();
    expect([world.phone, ...browsers].map(({ received }) => received.length)).toEqual([1, 1, 1, 1, 1, 0]);
    expect(subscriptions()).toBe(2);
  });

  test("needs HTTPS and real keys, and a token has only so many", async () => {
    const { client, service, phone, subscriptions } = await start();
    const { endpoint, keys } = phone.subscription;
    for (const wrong of ["http://127.0.0.1/a", "file:///a", "https://me:pw@127.0.0.1/", "nonsense"]) {
      await expect(client.push.subscribe({ endpoint: wrong, keys })).rejects.toThrow(/https URL/);
    }
    for (const wrong of [{ auth: "short" }, { p256dh: `BA${"A".repeat(85)}` }]) {
      await expect(client.push.subscribe({ endpoint, keys: { ...keys, ...wrong } })).rejects.toThrow(/keys must/);
    }
    await client.push.subscribe(phone.subscription);
    expect(subscriptions()).toBe(1);
    for (let count = 0; count < LIMITS.subscriptions; count++) await service.subscribe(client);
    expect(subscriptions()).toBe(LIMITS.subscriptions);
  });

  test("of a guest never leads to a private address, however it is spelt or named", async () => {
    const world = await start();
    const { client, session, service, phone, allSent, subscriptions } = world;
    await client.push.unsubscribe(phone.subscription.endpoint);
    const guest = (await invite(world, "viewer")).client;
    const { port } = new URL(service.url);
    const subscribe = (host) => guest.push.subscribe({ ...phone.subscription, endpoint: `https://${host}:${port}/0` });
    for (const host of ["127.0.0.1", "2130706433", "0x7f.1", "0.0.0.0", "LocalHost", "[::1]", "[::ffff:127.0.0.1]"]) {
      await expect(subscribe(host), host).rejects.toThrow(/public address/);
    }

    const lookup = vi
      .spyOn(dns, "lookup")
      .mockImplementation((_name, _options, answer) => answer(null, [{ address: "127.0.0.1", family: 4 }]));
    syncBuiltinESMExports();
    onTestFinished(() => {
      lookup.mockRestore();
      syncBuiltinESMExports();
    });
    await subscribe("push.test");
    await ask(session, "Go");
    await allSent();
    expect([lookup.mock.calls.map(([name]) => name), service.connections, subscriptions()]).toEqual([
      ["push.test"],
      0,
      0,
    ]);
  });
});

test("no private or reserved range counts as public", () => {
  const v4 = ["10.0.0.1", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "224.0.0.1", "255.255.255.255"];
  const v6 = [
    "[::]",
    "[::7f00:1]",
    "[fd00::1]",
    "[fe80::1]",
    "[64:ff9b::a00:1]",
    "[2002:a00:1::]",
    "[::ffff:10.0.0.1]",
  ];
  for (const host of [...v4, ...v6]) expect(() => assertPublicHost(new URL(`https://${host}`)), host).toThrow(/public/);
  for (const host of ["1.1.1.1", "[2606:4700::1]", "push.test"]) assertPublicHost(new URL(`https://${host}`));
});
