import pg from "pg";
import { describe, expect, onTestFinished, test } from "vitest";
import { message, startBridge } from "../../support/chat.ts";
import { spawnServer } from "../../support/command.ts";
import { installExtension } from "../../support/files.ts";
import { http } from "../../support/http.ts";
import { scriptModel } from "../../support/pier.ts";
import { startCluster } from "../../support/services/cluster.ts";
import { HAS_SERVICES, startPostgres } from "../../support/services/databases.ts";
import { bash, gate, say } from "../../support/services/model.ts";
import { startProxy } from "../../support/services/proxy.ts";
import { SOAKING } from "../../support/soak.ts";
import { ask, lines, liveText, until } from "../../support/views.ts";

const readiness = async ({ url }) => (await http(`${url}/readyz`)).status;

describe.skipIf(!HAS_SERVICES)("when sessions change hands, or messages are lost", { timeout: 180_000 }, () => {
  test("a draining node hands a queue over as its run ends, and passes a later abort on", async () => {
    const { model, nodes, watchEverywhere } = await startCluster({ size: 2, flagsOf: () => ["--grace", "10m"] });
    const { clients, sessions } = await watchEverywhere();
    const [a, b] = sessions;
    const [endless, first] = [gate(), gate()];
    model.reply(endless);
    await (await clients[0].create()).prompt("Keeps the node draining");
    await endless.reached;
    model.reply(say("First"), first);
    model.reply(say("Second"), gate());
    await a.prompt("Go");
    await b.followUp("Queued");

    nodes[0].process.child.kill("SIGTERM");
    await expect.poll(() => readiness(nodes[0])).toBe(503);
    first.open();
    await until(a, (view) => liveText(view) === "Second");
    await a.abort();
    await until(b, ({ run, paused }) => !run && paused === "aborted");
    expect(lines(b).slice(0, 3)).toEqual(["user: Go", "assistant: First", "user: Queued"]);
  });

  test("P8: the database refuses the append of an owner that wakes and still believes in its lease", async () => {
    const { model, nodes, database, log, query, watchEverywhere } = await startCluster({ size: 2, lease: "10m" });
    const [a, b] = (await watchEverywhere()).sessions;
    const hold = gate();
    model.reply(say("Stale"), hold, bash("echo stale >> log"));
    await a.prompt("Go");
    await until(b, (view) => liveText(view) === "Stale");
    nodes[0].process.child.kill("SIGSTOP");
    hold.open();

    // Its lease ends, and the lock keeps its renewals from finding that out.
    const admin = new pg.Client(database).on("error", () => {});
    onTestFinished(() => admin.end());
    await admin.connect();
    await admin.query("delete from nodes where id in (select owner from sessions)");
    await admin.query("begin; lock table nodes in share mode");
    await until(b, ({ paused }) => paused === "interrupted");
    nodes[0].process.child.kill("SIGCONT");
    await expect.poll(() => nodes[0].process.output.stderr).toContain("another process has taken it over");
    expect([log(), await query("select id from entries where node like '%Stale%'")]).toEqual([[], []]);
  });

  test("a lost status is made up for, and a lost command is not overtaken", async () => {
    installExtension(`pi.registerCommand("status", { handler: async (text, { ui }) => ui.setStatus("k", text) });`);
    const { wires, watchEverywhere } = await startCluster({ size: 2 });
    const [a, b] = (await watchEverywhere()).sessions;
    const lost = [];
    const loseOnce = (word) => (message) => message.includes(word) && !lost.includes(word) && lost.push(word);
    await ask(a, "/status first");
    await expect.poll(() => b.panel.statuses).toMatchObject([{ text: "first" }]);
    wires[1].drops = loseOnce("statuses");
    await ask(a, "/status second");
    await expect.poll(() => b.panel.statuses).toMatchObject([{ text: "second" }]);

    wires[0].drops = loseOnce("followUp");
    await Promise.all([b.followUp("One"), b.followUp("Two")]);
    await b.settled();
    expect([lost, lines(b).filter((line) => line.startsWith("user"))]).toEqual([
      ["statuses", "followUp"],
      ["user: One", "user: Two"],
    ]);
  });

  test.runIf(SOAKING)("an owner that alone has lost NATS frees its idle sessions", async () => {
    const { wires, watchEverywhere } = await startCluster({ size: 2 });
    const [a, b] = (await watchEverywhere()).sessions;
    await ask(a, "Here");
    wires[0].goOffline();
    await ask(b, "There");
    expect(lines(b).at(-1)).toBe("assistant: echo: There");
  });

  test("a draining node records the reply that it is sending before it gives the conversation up", async () => {
    const bridge = await startBridge();
    const { nodes, query } = await startCluster({ size: 1, flagsOf: () => ["--channels", bridge.file()] });
    const answer = Promise.withResolvers();
    bridge.answer = () => answer.promise;
    await bridge.post(nodes[0], message("Pier, hello"));
    await bridge.find(Boolean);
    const stopped = nodes[0].stop();
    await expect.poll(() => readiness(nodes[0])).toBe(503);
    answer.resolve(200);
    await stopped;
    expect(await query("select running from sessions")).toEqual([{ running: 0 }]);
  });

  test.runIf(SOAKING)("a lone node outlasts connections that go silent, and its own crash", async () => {
    const [postgres] = await Promise.all([startPostgres(), scriptModel()]);
    onTestFinished(postgres.remove);
    const url = new URL(await postgres.newDatabase());
    const wire = await startProxy({ url: url.href });
    url.port = new URL(wire.url).port;
    const old = new Set();
    wire.up = (chunk, forward, connection) => old.add(connection) && forward(chunk);
    const host = await spawnServer(["--database", url.href, "--lease", "6s"]);
    const session = await (await host.connect()).create();
    await ask(session, "First");

    wire.up = (chunk, forward, connection) => old.has(connection) || forward(chunk);
    await expect.poll(() => host.process.output.stderr).toContain("gone silent");
    await expect.poll(() => readiness(host)).toBe(200);
    await ask(session, "Second");
    await host.stop("SIGKILL");
    await host.start();
    await ask(session, "Third");
    expect(lines(session).filter((line) => line.startsWith("assistant"))).toHaveLength(3);
  });
});
