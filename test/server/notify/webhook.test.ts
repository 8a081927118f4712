import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { pair } from "../../../client/index.ts";
import { createServer } from "../../../server/index.ts";
import { SECRET, startBridge } from "../../support/chat.ts";
import { spawnServer } from "../../support/command.ts";
import { connectTo, scriptModel, startServer, startSession } from "../../support/pier.ts";
import { startCluster } from "../../support/services/cluster.ts";
import { HAS_SERVICES } from "../../support/services/databases.ts";
import { bash, gate, say, usage } from "../../support/services/model.ts";
import { startPushService } from "../../support/services/push.ts";
import { query } from "../../support/store.ts";
import { addPaidModel } from "../../support/tasks.ts";
import { ask, nextDialog, until } from "../../support/views.ts";

const typesOf = (bridge) => bridge.records.map(({ type }) => type);

test("a webhook gets every event in order, signed, with no words of the transcript, whoever is looking", async () => {
  const bridge = await startBridge();
  const model = await scriptModel();
  addPaidModel(model);
  const options = { webhook: ` ${bridge.webhook.url} `, webhookSecret: SECRET, publicUrl: "https://example.com/pier" };
  const host = await startServer({ ...options, approvals: "ask" });
  const client = await host.connect();
  const session = await client.create({ model: "paid/m", spendingCap: 0.5, name: "Named" });
  client.push.looking(session.id, true);
  const statuses = [503];
  bridge.answer = () => statuses.shift() ?? 200;

  await ask(session, "secret");
  model.reply(bash("echo secret"), usage(1e6, 0));
  await session.prompt("secret");
  await session.answer((await nextDialog(session)).id, { decision: "allow" });
  await expect.poll(() => typesOf(bridge)).toEqual(["finished", "finished", "waiting", "capped"]);
  const [refused, repeated] = bridge.records;
  const about = {
    session: session.id,
    name: "Named",
    cwd: host.workspace,
    url: `https://example.com/pier/#session=${session.id}`,
  };
  expect(repeated).toEqual({ id: refused.id, type: "finished", time: refused.time, ...about });
  expect(JSON.stringify(bridge.records)).not.toContain("secret");
});

test("P3: an event that a killed server had not delivered is sent at the next start, and so is the crash", async () => {
  const bridge = await startBridge();
  const model = await scriptModel();
  const host = await spawnServer(["--webhook", bridge.webhook.url], { env: { PIER_WEBHOOK_SECRET: SECRET } });
  const session = await (await host.connect()).create();
  bridge.answer = () => new Promise(() => {});
  model.reply(bash("env"));
  await ask(session, "One");
  expect(JSON.stringify(model.context)).toMatch(/PI_OFFLINE/);
  expect(JSON.stringify(model.context)).not.toContain(SECRET);
  model.reply(say("Half"), gate());
  await session.prompt("Two");
  await until(session, ({ live }) => live.length > 0);
  await expect.poll(() => typesOf(bridge)).toEqual(["finished"]);

  await host.stop("SIGKILL");
  bridge.answer = () => 200;
  await host.start();
  await expect.poll(() => typesOf(bridge)).toEqual(["finished", "finished", "failed"]);
  expect(bridge.records[1].id).toBe(bridge.records[0].id);
});

test("an interruption is not told of if the run is resumed by itself", async () => {
  const bridge = await startBridge();
  const { model, host, session } = await startSession({
    webhook: bridge.webhook.url,
    webhookSecret: SECRET,
    resumeWithin: "1h",
  });
  model.reply(say("Half"), gate());
  await session.prompt("Go");
  await until(session, ({ live }) => live.length > 0);
  await host.stop();
  const now = Date.now.bind(Date);
  vi.spyOn(Date, "now").mockImplementation(() => now() + 60_000);
  await host.start();
  await expect.poll(() => typesOf(bridge)).toEqual(["finished"]);
});

test("with no secret given, a private one is made and kept, and events that lose their webhook are dropped", async () => {
  const bridge = await startBridge();
  const { host, session } = await startSession({ webhook: bridge.webhook.url });
  const file = join(host.dataDir, "webhook-secret");
  const secret = readFileSync(file, "utf8");
  expect([secret.length > 40, statSync(file).mode & 0o777]).toEqual([true, 0o600]);
  await ask(session, "Go");
  await host.restart();
  expect([readFileSync(file, "utf8"), query(host, "select running from sessions")]).toEqual([secret, [{ running: 1 }]]);
  await host.stop();
  writeFileSync(file, `\uFEFF${SECRET}\r\n`);
  bridge.answer = () => 503;
  await host.start();
  await expect.poll(() => typesOf(bridge)).toContain("finished");
  await host.restart({ webhook: undefined });
  await expect.poll(() => query(host, "select running from sessions")).toEqual([{ running: 0 }]);
});

test("a mistake in the options is named", async () => {
  const start = (options) => createServer({ inMemory: true, webhook: "http://127.0.0.1:1/", ...options });
  await expect(start({ webhook: "example.com/hook" })).rejects.toThrow(/--webhook must be an http or https URL/);
  await expect(start({ webhookSecret: "short" })).rejects.toThrow(/at least 16 characters/);
  await expect(start({})).rejects.toThrow(/needs a secret in PIER_WEBHOOK_SECRET/);
});

describe.skipIf(!HAS_SERVICES)("in a cluster", () => {
  test("a device pairs once and is signed out everywhere, one node sends, and another takes over", {
    timeout: 120_000,
  }, async () => {
    const [bridge, service] = [await startBridge(), await startPushService()];
    Object.assign(process.env, { PIER_WEBHOOK_SECRET: SECRET, NODE_EXTRA_CA_CERTS: service.cert });
    const cluster = await startCluster({ size: 2, flagsOf: () => ["--webhook", bridge.webhook.url] });
    const { nodes } = cluster;
    const { clients, sessions } = await cluster.watchEverywhere();
    const code = (await clients[0].devices.offer()).url.split("#")[1];
    const answers = await Promise.allSettled(nodes.map(({ url }) => pair({ url: `${url}/#${code}` })));
    expect(answers.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
    const { token, device } = answers.find(({ value }) => value).value;
    const client = await connectTo(nodes[1].url, token);
    const phone = await service.subscribe(client);
    const unsent = async () => (await cluster.query("select id from records where kind = 'notification'")).length;

    client.push.looking(sessions[0].id, true);
    await client.list();
    await ask(sessions[0], "Watched from the other node");
    await expect.poll(unsent).toBe(1);
    client.push.looking(sessions[0].id, false);
    await expect.poll(unsent).toBe(0);
    expect([typesOf(bridge), phone.attempts]).toEqual([["finished"], []]);

    phone.status = 503;
    await ask(sessions[0], "Not watched");
    await expect.poll(async () => phone.attempts.length > 0 && (await unsent())).toBe(1);
    await nodes[0].stop("SIGKILL");
    phone.status = 201;
    await expect.poll(unsent).toBe(0);
    expect([typesOf(bridge), phone.received.length]).toEqual([["finished", "finished"], 1]);

    await nodes[0].start();
    await (await nodes[0].connect()).devices.signOut(device.id);
    await expect.poll(() => client.error?.code).toBe("unauthorized");
    expect(await cluster.query("select id from subscriptions")).toEqual([]);
  });
});
