import { describe, expect, test } from "vitest";
import { isRunning } from "../../support/command.ts";
import { http } from "../../support/http.ts";
import { connectTo } from "../../support/pier.ts";
import { greet } from "../../support/raw.ts";
import { startCluster } from "../../support/services/cluster.ts";
import { HAS_SERVICES } from "../../support/services/databases.ts";
import { bash, gate, say, textOfMessage } from "../../support/services/model.ts";
import { startNginx, UPGRADE } from "../../support/services/nginx.ts";
import { reservePort } from "../../support/services/ports.ts";
import { findProgram } from "../../support/services/programs.ts";
import { SOAKING } from "../../support/soak.ts";
import { ask, lines, liveText, loadAll, textOf, until } from "../../support/views.ts";

/** Prints its process id, and runs until it is killed or its directory is removed. */
const ENDLESS = "echo started >> log; echo $$; while [ -e log ]; do sleep 0.05; done";

/** In `npm test`, only the first test has two nodes compete for the session of a third. */
const SIZE = SOAKING ? 3 : 2;

const readiness = (nodes) => Promise.all(nodes.map(async ({ url }) => (await http(`${url}/readyz`)).status));
const runningPid = async (session) => liveText(await until(session, (view) => /^\d+\n$/.test(liveText(view)))).trim();

async function expectAllEqual([first, ...others]) {
  await first.settled();
  for (const session of others) await expect.poll(() => lines(session)).toEqual(lines(first));
}

describe.skipIf(!HAS_SERVICES)("a cluster under faults", { timeout: 240_000 }, () => {
  test("P3, P4: the owner is killed mid-tool, and another node recovers the run and takes the command that waited", async () => {
    const { model, nodes, log, watchEverywhere } = await startCluster();
    const [a, b, c] = (await watchEverywhere()).sessions;
    model.reply(bash(ENDLESS));
    await a.prompt("Go");
    await runningPid(b);
    await c.followUp("Acknowledged");
    await nodes[0].stop("SIGKILL");
    const renaming = b.rename("Sent to the dead node");

    await until(c, ({ paused, items }) => paused === "interrupted" && items.at(-1).code === "interrupted");
    await renaming;
    await c.resume();
    await nodes[0].start();
    await expectAllEqual([c, b, a]);
    expect(lines(a)).toEqual([
      "user: Go",
      "assistant: ",
      expect.stringMatching(/^tool: The outcome.*unknown/),
      "notice: interrupted",
      expect.stringMatching(/^assistant/),
      "user: Acknowledged",
      "assistant: echo: Acknowledged",
    ]);
    expect([log(), a.view.name]).toEqual([["started"], "Sent to the dead node"]);
  });

  test("P8: an owner that is frozen past its lease appends nothing when it wakes, and rejoins", async () => {
    const { model, nodes, log, query, watchEverywhere } = await startCluster({ size: SIZE });
    const { sessions } = await watchEverywhere();
    const [a, b] = sessions;
    const hold = gate();
    model.reply(say("Stale"), hold, bash("echo stale >> log"));
    await a.prompt("Go");
    await until(b, (view) => liveText(view) === "Stale");
    nodes[0].process.child.kill("SIGSTOP");
    hold.open();
    await until(b, ({ problem }) => /not answering/.test(problem));
    await until(b, ({ paused }) => paused === "interrupted");
    await ask(b, "Meanwhile");

    nodes[0].process.child.kill("SIGCONT");
    await until(a, ({ items }) => textOf(items.at(-1)) === "echo: Meanwhile");
    await expect.poll(() => readiness(nodes)).toEqual(Array(SIZE).fill(200));
    await ask(a, "Awake");
    await expectAllEqual(sessions);
    expect([log(), await query("select id from entries where node like '%Stale%'"), a.view.items.length]).toEqual([
      [],
      [],
      6,
    ]);
  });

  test("NATS and then PostgreSQL restart mid-reply: all are told, and the run goes on", async () => {
    const { model, nats, postgres, nodes, log, watchEverywhere } = await startCluster({ size: SIZE, lease: "20s" });
    const { sessions } = await watchEverywhere();
    const [a, b, c = b] = sessions;
    const holds = [gate(), gate()];
    model.reply(say("One"), holds[0], say(" two"), holds[1], say(" three"), bash("echo ran >> log"));
    await a.prompt("Go");
    await until(c, (view) => liveText(view) === "One");
    const told = async (pattern) => {
      for (const session of sessions) await until(session, ({ problem }) => pattern.test(problem));
      expect(await readiness(nodes)).toEqual(Array(SIZE).fill(pattern.test(null) ? 200 : 503));
    };

    await nats.stop();
    holds[0].open();
    await told(/NATS/);
    await expect(b.followUp("Refused")).rejects.toMatchObject({ code: "unavailable" });
    await nats.start();
    for (const session of sessions) await until(session, (view) => liveText(view) === "One two");
    await told(/null/);

    await postgres.stop();
    holds[1].open();
    const waiting = c.followUp("Waited");
    await told(/PostgreSQL/);
    expect(log()).toEqual([]);
    await postgres.start();
    await waiting;
    await told(/null/);
    await expectAllEqual([c, a, b]);
    expect(lines(a).map((line) => line.split(":")[0])).toEqual([
      "user",
      "assistant",
      "tool",
      "assistant",
      "user",
      "assistant",
    ]);
    expect([log(), lines(a)[1]]).toEqual([["ran"], "assistant: One two three"]);
  });

  test("P8: an owner that cannot renew stops its tools, refuses commands, and recovers without a restart", async () => {
    const { model, postgres, nodes, log, watchEverywhere } = await startCluster({ size: 2 });
    const { clients, sessions } = await watchEverywhere();
    const unwatched = await clients[1].create();
    model.reply(bash(ENDLESS));
    await sessions[0].prompt("Go");
    const pid = await runningPid(sessions[1]);
    await postgres.stop();
    await expect.poll(() => isRunning(pid)).toBe(false);
    await expect(clients[0].create()).rejects.toMatchObject({ code: "unavailable" });
    const attaching = (await nodes[0].connect()).attach(sessions[0].id);
    // These two give up while their attach waits, and must not be attached afterwards.
    const [gone, detached] = [await greet(nodes[0]), await greet(nodes[0])];
    const target = { session: unwatched.id };
    const withdrawn = detached.request("attach", target);
    void gone.request("attach", target);
    await Promise.all([gone.request("setName", { name: "Gone" }), detached.request("detach", target)]);
    gone.socket.close();
    await gone.closed;

    await postgres.start();
    for (const session of [...sessions, await attaching])
      await until(session, ({ paused, problem }) => paused === "interrupted" && !problem);
    await expect.poll(() => readiness(nodes)).toEqual([200, 200]);
    await ask(sessions[1], "Back");
    await expectAllEqual(sessions.toReversed());
    expect([log(), lines(sessions[0]).at(-1)]).toEqual([["started"], "assistant: echo: Back"]);

    await withdrawn;
    const latecomer = await greet(nodes[0]);
    await latecomer.request("attach", target);
    const { presence } = await latecomer.find(({ type, presence }) => type === "presence" && presence.count > 1);
    expect(presence.people.map(({ name }) => name)).toEqual(["Owner", "On 1"]);
  });

  test.runIf(SOAKING && findProgram("nginx"))(
    "all three are rolled under load behind nginx, long before any lease ends",
    async () => {
      const port = await reservePort();
      const url = `http://127.0.0.1:${port}`;
      const flags = ["--public-url", url, "--resume-within", "1h", "--grace", "100ms"];
      const { model, nodes, log } = await startCluster({ lease: "10m", flagsOf: () => flags });
      const upstreams = nodes.map((node) => `server ${new URL(node.address).host} max_fails=0;`).join(" ");
      await startNginx(
        port,
        `location / { proxy_pass http://pier; proxy_set_header Host $http_host; ${UPGRADE} }`,
        `upstream pier { ${upstreams} }`,
      );
      let calls = 0;
      model.otherwise = ({ messages }) => {
        const asks = messages.at(-1).role === "user" && textOfMessage(messages.at(-1)).startsWith("Prompt");
        return asks ? bash(`echo ${++calls} >> log; sleep 0.15`) : say("Done.");
      };

      let rolling = true;
      const drive = async (session, name) => {
        const sent = [];
        while (rolling) {
          sent.push(`Prompt ${name} ${sent.length}`);
          await session.followUp(sent.at(-1));
          await until(session, ({ queue }) => queue.length === 0);
        }
        return sent;
      };
      const clients = await Promise.all(Array.from({ length: 6 }, () => connectTo(url, nodes[0].token)));
      const made = await Promise.all(clients.slice(0, 3).map((client) => client.create()));
      const sessions = [
        ...made,
        ...(await Promise.all(made.map(({ id }, index) => clients[3 + ((index + 1) % 3)].attach(id)))),
      ];
      const driving = Promise.all(sessions.map(drive));
      for (const node of nodes) {
        const before = calls;
        await expect.poll(() => calls).toBeGreaterThan(before + 5);
        await node.stop();
        await node.start();
      }
      rolling = false;
      const sent = await driving;

      for (const [index, session] of sessions.entries()) {
        await session.settled();
        await loadAll(session);
        const own = session.view.items.map(textOf).filter((text) => text.startsWith(`Prompt ${index} `));
        expect(own).toEqual(sent[index]);
      }
      expect(log()).toEqual([...new Set(log())]);
    },
  );
});
