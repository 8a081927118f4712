import { randomUUID } from "node:crypto";
import { describe, expect, onTestFinished, test } from "vitest";
import { subjectOf } from "../../../server/cluster/bus.ts";
import { connectNats } from "../../../server/cluster/nats.ts";
import { directWith, message, startBridge } from "../../support/chat.ts";
import { pier, spawnServer } from "../../support/command.ts";
import { connectPiClient, openRpc } from "../../support/dialects.ts";
import { PIXEL, put, temporaryDirectory } from "../../support/files.ts";
import { http } from "../../support/http.ts";
import { connectTo, scriptModel } from "../../support/pier.ts";
import { startCluster } from "../../support/services/cluster.ts";
import { HAS_SERVICES, startPostgres } from "../../support/services/databases.ts";
import { bash, gate, say } from "../../support/services/model.ts";
import { conversation, header, toJsonl } from "../../support/session-files.ts";
import { SOAKING } from "../../support/soak.ts";
import { ask, lines, liveText, nextDialog, textOf, until } from "../../support/views.ts";

describe.skipIf(!HAS_SERVICES)("a cluster", { timeout: 180_000 }, () => {
  test("P1: a viewer on each node sees the same, and every command, dialect and list works from any", async () => {
    const { model, nodes, query, watchEverywhere } = await startCluster();
    const { clients, sessions } = await watchEverywhere({ approvals: "ask" });
    const [a, b, c] = sessions;
    expect(await query("select owner from sessions")).toEqual([{ owner: null }]);
    onTestFinished(clients[2].sessions.subscribe(() => {}));

    const [hold, long] = [gate(), "é😀".repeat(20_000)];
    model.reply(say(long), hold, say("!"), bash("printf 'a\\0b'"));
    await a.prompt("Go");
    for (const session of sessions) await until(session, (view) => liveText(view) === long);
    const late = await (await nodes[1].connect()).attach(a.id);
    expect(liveText(late.view)).toBe(long);
    await Promise.all(
      [b, c].map((session) =>
        session.followUp("x".repeat(100_000), { key: "same", images: [{ mimeType: "image/png", data: PIXEL }] }),
      ),
    );
    hold.open();

    const dialog = await nextDialog(c);
    await until(clients[2].sessions, (view) => view.sessions[0]?.waiting);
    await c.answer(dialog.id, { decision: "allow" });
    await Promise.all(sessions.map((session) => session.settled()));
    for (const session of [b, c, late]) await expect.poll(() => session.view).toEqual(a.view);
    expect([textOf(c.view.items[1]), c.view.items[2].by.name, c.view.items.length, model.requests.length]).toEqual([
      `${long}!`,
      "On 2",
      7,
      3,
    ]);

    b.setTyping(true);
    await expect.poll(() => [c.presence.count, c.presence.typing.map(({ name }) => name)]).toEqual([4, ["On 1"]]);
    const rpc = await openRpc(nodes[1], `?session=${a.id}`);
    await rpc.run("By RPC");
    expect(await rpc.ask("get_last_assistant_text")).toEqual({ text: "echo: By RPC" });
    const old = await (await connectPiClient(nodes[2])).client.attachSession(a.id);
    expect((await old.prompt("By v1")).transcript.at(-1).content[0].text).toBe("echo: By v1");
    expect((await clients[1].search("RPC")).hits).toHaveLength(2);

    await clients[1].delete(a.id);
    for (const session of sessions) await expect.poll(() => session.error?.code).toBe("not_found");
    await until(clients[2].sessions, (view) => view.sessions.length === 0);
  });

  test("frames stay off NATS while no other node watches, and a viewer who then comes misses nothing", async () => {
    const { model, nodes, nats, query } = await startCluster({ size: 2 });
    const [{ value: cluster }] = await query("select value from settings where name = 'cluster'");
    const bus = await connectNats(nats.url, cluster, 1000, console);
    onTestFinished(() => bus.close());
    const local = await (await nodes[0].connect()).create();
    const heard = { frames: [0], standing: [] };
    bus.subscribe(subjectOf("session", local.id), ({ type, count }) => heard[type]?.push(count));

    const [first, second] = [gate(), gate()];
    model.reply(say("Before"), first, say(" and after"), second);
    await local.prompt("Go");
    await until(local, (view) => liveText(view) === "Before");
    /** Each new name makes a frame. */
    const renameUntil = async (isDone) => {
      const renameAndCheck = () => local.rename(randomUUID()).then(isDone);
      await expect.poll(renameAndCheck, { timeout: 30_000, interval: 100 }).toBe(true);
    };
    await renameUntil(() => heard.standing.at(-1) > heard.frames.at(-1));

    const remote = await (await nodes[1].connect()).attach(local.id);
    expect([liveText(remote.view), remote.view.name]).toEqual(["Before", local.view.name]);
    Object.assign(heard, { frames: [], standing: [] });
    // Twelve heartbeats outlast the time for which the relay's request to catch up counts.
    await renameUntil(() => heard.standing.length >= 12);
    first.open();
    await until(remote, (view) => liveText(view) === "Before and after");
    expect(heard.frames.at(-1) - heard.frames[0] + 1).toBe(heard.frames.length);
    second.open();
  });

  test("revoking a link, and changing the owner's token, reach every node", async () => {
    const { nodes, watchEverywhere } = await startCluster({ size: 2 });
    const { clients, sessions } = await watchEverywhere();
    const { token, link } = await clients[0].share(sessions[0].id);
    const guest = await connectTo(nodes[1].url, token);
    await ask(sessions[0], "Go");
    await expect((await guest.attach(sessions[0].id)).prompt("No")).rejects.toMatchObject({ code: "forbidden" });
    await clients[0].revoke(link.id);
    await until(guest, ({ status }) => status === "closed");

    const fresh = await clients[0].rotateToken();
    await until(clients[1], ({ status }) => status === "closed");
    expect((await connectTo(nodes[1].url, fresh)).access.role).toBe("owner");
  });

  test("a session runs on a node that has its directory, and says so if none has", async () => {
    const places = [temporaryDirectory(), temporaryDirectory()];
    const { model, nodes } = await startCluster({
      size: 2,
      flagsOf: (index) => ["--workspace", places[index]],
    });
    put(places[1], "only-here", "");
    const client = await nodes[0].connect();
    const session = await client.create({ cwd: places[1] });
    // The directory is missing here, which must not count as a broadcast: an owner may give that revision to a command.
    expect(session.view.revision % 2 ** 32).toBe(0);
    const old = await (await connectPiClient(nodes[0])).client.attachSession(session.id);
    expect((await old.abort()).phase).toBe("idle");
    model.reply(bash("ls"));
    await ask(session, "Go");
    expect([lines(session)[2], session.view.problem, (await session.files.list()).entries.length]).toEqual([
      "tool: only-here",
      null,
      1,
    ]);

    await client.import(toJsonl([header(), ...conversation(2)]));
    const stray = await client.attach("the-session");
    expect([stray.view.items.length, stray.view.problemCode]).toEqual([2, "bad_directory"]);
    await expect(stray.prompt("Go")).rejects.toMatchObject({ code: "bad_directory" });
    await stray.setDirectory(places[0]);
    await ask(stray, "Go");
    expect((await (await nodes[1].connect()).import(toJsonl([header(), ...conversation(4)]))).added).toBe(2);
    await ask(stray, "Still where it was");
    await stray.setDirectory(places[1]);
    model.reply(bash("ls"));
    await ask(stray, "Moved");
    expect(lines(stray).at(-2)).toBe("tool: only-here");

    await nodes[1].stop();
    await until(session, ({ problemCode }) => problemCode === "bad_directory");
    await nodes[1].start();
    await until(session, ({ problemCode }) => problemCode === null);
    const headers = { authorization: `Bearer ${nodes[0].token}` };
    expect((await http(`${nodes[0].url}/api/sessions/${session.id}`, { headers })).body.snapshot.problem).toBe(null);
  });

  test.runIf(SOAKING)(
    "a conversation has one sender, whichever node hears its events, and another takes its outbox over",
    async () => {
      const bridge = await startBridge();
      const { model, nodes } = await startCluster({ size: 2, flagsOf: () => ["--channels", bridge.file()] });
      const events = Array.from({ length: 4 }, () => message("Hello", "ann", { conversation: directWith("ann") }));
      model.otherwise = () => say(`Reply ${model.requests.length}`);
      await bridge.post(nodes[0], events[0]);
      for (const event of events.slice(0, 3)) await Promise.all(nodes.map((node) => bridge.post(node, event)));
      await bridge.find(({ text }) => text === "Reply 3");

      bridge.answer = () => new Promise(() => {});
      await bridge.post(nodes[1], events[3]);
      await bridge.find(({ text }) => text === "Reply 4");
      bridge.answer = () => 200;
      await nodes[0].stop("SIGKILL");
      await expect.poll(() => bridge.records.map(({ text }) => text.at(-1)).join("")).toBe("12344");
    },
  );

  test("pier migrate moves a data directory, whole, to a single node on PostgreSQL", async () => {
    const [model, postgres, bridge] = [await scriptModel(), await startPostgres(), await startBridge()];
    onTestFinished(postgres.remove);
    const host = await spawnServer(["--channels", bridge.file()]);
    const client = await host.connect();
    const session = await client.create({ name: "Naïve \0 name", key: "made\0once" });
    await client.import(toJsonl([header(), ...conversation(450, (index) => `text ${index} \0 \ud800`)]));
    const event = message("Chatter");
    await bridge.post(host, event);
    model.reply(say("x".repeat(300_000)), gate());
    await session.prompt("Needle", { images: [{ mimeType: "image/png", data: PIXEL }] });
    await session.followUp("Queued");
    await until(session, (view) => liveText(view).length === 300_000);
    await session.abort();
    const { token } = await client.share(session.id);
    const everything = async () => ({
      list: await client.list(),
      files: await Promise.all([session.id, "the-session"].map(async (id) => (await client.export(id)).text())),
      hits: await Promise.all(["needle", "naive", "text 449"].map((words) => client.search(words))),
    });
    const before = await everything();

    const to = await postgres.newDatabase();
    expect((await pier(["migrate", "--to", to])).stderr).toContain("Another Pier server is using");
    await host.stop();
    expect(await pier(["migrate", "--to", `${to}/`])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("verified: 3"),
      stderr: expect.stringContaining("entries: "),
    });
    expect((await pier(["migrate", "--to", to])).stderr).toContain("already has sessions");

    const dataDir = temporaryDirectory();
    await host.start("--database", to, "--data-dir", dataDir);
    expect((await pier(["backup", "copy.db", "--data-dir", dataDir])).stderr).toContain("pg_dump");
    expect(await everything()).toEqual(before);
    expect((await client.create({ name: "Naïve \0 name", key: "made\0once" })).id).toBe(session.id);
    expect((await bridge.post(host, event)).duplicate).toBe(true);
    const guest = await (await connectTo(host.url, token)).attach(session.id);
    await session.resume();
    await expect.poll(() => lines(guest).at(-1)).toBe("assistant: echo: Queued");
    expect(textOf(guest.view.items[1])).toHaveLength(300_000);
  });

  test.each([
    [["--nats", "nats://127.0.0.1:1"], /needs --database/],
    [["--database", "mysql://secret@host"], /--database must be a URL/],
    [["--database", "postgres://user:secret@127.0.0.1:1/pier"], /Cannot use the PostgreSQL.*ECONNREFUSED/],
  ])("%j is refused in a line, without its password", async (flags, pattern) => {
    const { code, stderr } = await pier(["serve", "--port", "0", ...flags]);
    expect([code, stderr, stderr.includes("secret")]).toEqual([1, expect.stringMatching(pattern), false]);
  });
});
