import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { CLOSE_CODES } from "../../protocol/index.ts";
import { isRunning, spawnServer } from "../support/command.ts";
import { installExtension, PIXEL, put } from "../support/files.ts";
import { http } from "../support/http.ts";
import { scriptModel, startSession } from "../support/pier.ts";
import { seeded } from "../support/random.ts";
import { greet } from "../support/raw.ts";
import { bash, gate, say, textOfMessage } from "../support/services/model.ts";
import { LONG_TIMEOUT, report, SOAKING, seeds } from "../support/soak.ts";
import { query } from "../support/store.ts";
import { ask, lines, liveText, loadAll, textOf, until } from "../support/views.ts";

/** Prints its process id, and runs until it is killed or its directory is removed. */
const ENDLESS = "echo started >> log; echo $$; while [ -e log ]; do sleep 0.05; done";

async function start(flags) {
  const model = await scriptModel();
  const host = await spawnServer(flags);
  const client = await host.connect();
  const session = await client.create();
  const crash = async (...more) => {
    await host.stop("SIGKILL");
    await until(session, (view) => !view.confirmed);
    await host.start(...more);
    await until(session, (view) => view.confirmed);
  };
  return { model, host, client, session, crash, log: () => readFileSync(join(host.workspace, "log"), "utf8") };
}

describe("P3, P4, P7: after SIGKILL", () => {
  test("mid-text with three prompts queued, all waits for resume and then runs in order", async () => {
    const { model, client, session, crash } = await start();
    model.reply(say("Half a"), gate());
    await session.prompt("Go");
    await session.followUp("one");
    await session.followUp("two", { images: [{ mimeType: "image/png", data: PIXEL }] });
    await session.followUp("three");
    await until(session, (view) => liveText(view) === "Half a");

    await crash();
    expect(session.view).toMatchObject({ phase: "idle", run: null, live: [], paused: "interrupted" });
    expect(session.view.queue).toMatchObject([{ preview: "one" }, { preview: "two", images: 1 }, { preview: "three" }]);
    expect(lines(session)).toEqual(["user: Go", "notice: interrupted"]);
    expect((await client.list()).sessions[0].running).toBe(false);
    expect(model.requests).toHaveLength(1);

    model.reply(say("A whole answer"));
    await session.resume();
    await session.settled();
    const echoes = ["one", "two", "three"].flatMap((text) => [`user: ${text}`, `assistant: echo: ${text}`]);
    expect(lines(session).slice(2)).toEqual(["assistant: A whole answer", ...echoes]);
    expect(JSON.stringify(model.context)).toContain(Buffer.from(PIXEL).toString("base64"));
  });

  test("mid-tool, the call's outcome is unknown, it is not run again, and a finished one beside it is kept", async () => {
    const { model, session, crash, log } = await start();
    model.reply(bash(ENDLESS), bash("echo finished"));
    await session.prompt("Go");
    await until(session, ({ live }) => live[1]?.status === "done" && textOf(live[0]) !== "");

    await crash();
    const unknown = expect.stringContaining("outcome of this tool call is unknown");
    expect(lines(session).slice(2)).toEqual([unknown, "tool: finished", "notice: interrupted"]);
    await ask(session, "What now?");
    expect(model.context.slice(2).map(textOfMessage)).toEqual([unknown, "finished\n", "What now?"]);
    expect(log()).toBe("started\n");
  });

  test("an extension's command that had started is not run again", async () => {
    installExtension(
      `pi.registerCommand("deploy", { handler: () => pi.exec("sh", ["-c", ${JSON.stringify(ENDLESS)}]) });`,
    );
    const { host, session, crash, log } = await start();
    await session.prompt("/deploy");
    await expect.poll(() => existsSync(join(host.workspace, "log"))).toBe(true);

    await crash("--resume-within", "1h");
    await ask(session, "Next");
    expect(lines(session)).toEqual(["notice: command", "notice: not_rerun", "user: Next", "assistant: echo: Next"]);
    expect(log()).toBe("started\n");
  });

  test("at random moments, whatever was acknowledged or shown is there, and nothing ran twice", {
    timeout: LONG_TIMEOUT,
  }, async () => {
    const { model, host, session, crash, log } = await start();
    let calls = 0;
    model.otherwise = ({ messages }) =>
      messages.at(-1).role === "tool" ? say("ok") : [bash(`echo ${++calls} >> log`), bash(`echo ${++calls} >> log`)];
    const sent = [];
    const shown = new Set();

    for (const seed of seeds(1, 100)) {
      let updates = 1 + seeded(seed).below(30);
      const texts = [1, 2, 3, 4, 5, 6].map((number) => `${seed}.${number}`);
      const answers = Promise.all(texts.map((text) => session.followUp(text)));
      sent.push(...texts);
      await until(
        session,
        (view) => updates-- <= 0 || (lines({ view }).includes(`user: ${texts.at(-1)}`) && !view.run),
      );
      for (const item of session.view.items) shown.add(item.id);
      await crash();
      await answers;
      await session.resume();
      await session.settled();
    }

    const fresh = await (await host.connect()).attach(session.id);
    await loadAll(fresh);
    const { items } = fresh.view;
    const ran = log().trim().split("\n");
    expect(items).toEqual(session.view.items);
    expect(items.filter((item) => item.kind === "user").map(textOf)).toEqual(sent);
    expect(items.map((item) => item.id)).toEqual(expect.arrayContaining([...shown]));
    expect(new Set(ran).size).toBe(ran.length);
    expect(query(host, "pragma integrity_check")).toEqual([{ integrity_check: "ok" }]);
    const interrupted = items.filter((item) => item.code === "interrupted").length;
    report("random kills", { kills: sent.length / 6, prompts: sent.length, toolRuns: ran.length, interrupted });
  });
});

describe("--resume-within", () => {
  test("takes a run up again after a crash, and its queue too", async () => {
    const { model, session, crash } = await start();
    const hold = gate();
    model.reply(hold);
    await session.prompt("Go");
    await session.followUp("Next");
    await hold.reached;

    model.reply(say("Finished"));
    await crash("--resume-within", "10 M");
    await until(session, (view) => view.items.length === 6);
    expect(lines(session).slice(1, 5)).toEqual([
      "notice: interrupted",
      "notice: resumed",
      "assistant: Finished",
      "user: Next",
    ]);
  });

  test("gives up after three times, and counts afresh for the next prompt", async () => {
    const { model, host, session } = await startSession({ resumeWithin: "1h" });
    model.otherwise = () => [gate()];
    const restartWhenAsked = async (requests) => {
      await expect.poll(() => model.requests.length).toBe(requests);
      await host.restart();
    };
    await session.prompt("Go");
    for (const requests of [1, 2, 3, 4]) await restartWhenAsked(requests);

    const reader = await (await host.connect()).attach(session.id);
    expect(reader.view).toMatchObject({ phase: "idle", paused: "interrupted" });
    expect(lines(reader).filter((line) => line === "notice: resumed")).toHaveLength(3);
    await reader.prompt("Another");
    await restartWhenAsked(5);
    await expect.poll(() => model.requests.length).toBe(6);
  });

  test("leaves alone a run that was cut longer ago, or that somebody had stopped", async () => {
    const { model, host, client, session } = await startSession();
    const stopped = await client.create();
    model.otherwise = () => [gate()];
    await Promise.all([session.prompt("Go"), stopped.prompt("Go"), stopped.followUp("Next")]);
    await expect.poll(() => model.requests.length).toBe(2);
    await stopped.abort();
    const pauseOf = async ({ id }) => (await (await host.connect()).attach(id)).view.paused;

    await host.restart({ resumeWithin: "1ms" });
    expect(await pauseOf(session)).toBe("interrupted");
    await host.restart({ resumeWithin: "1h" });
    expect([await pauseOf(session), await pauseOf(stopped)]).toEqual([null, "aborted"]);
  });

  test.runIf(SOAKING)("measures the gap from the crash, not from the last write of a slow run", async () => {
    const { model, host, session } = await start();
    model.reply(gate());
    await session.prompt("Go");
    const sinceLastWrite = () => query(host, "select alive_at - updated_at as ms from sessions")[0].ms;
    await expect.poll(sinceLastWrite, { interval: 200 }).toBeGreaterThan(4000);
    await host.stop("SIGKILL");
    const [{ alive_at: aliveAt }] = query(host, "select alive_at from sessions");
    await host.start();
    expect(query(host, "select interrupted_at from sessions")[0].interrupted_at).toBe(aliveAt);
  });

  test("a stop that was pressed during the outage stops the resumed run", async () => {
    const { model, host, session } = await startSession({ resumeWithin: "1h", grace: 0 });
    model.otherwise = () => [gate()];
    await session.prompt("Go");
    await expect.poll(() => model.requests.length).toBe(1);
    const raw = { session: session.id, run: session.view.run };
    await host.restart();
    await (await greet(host)).request("abort", raw);
    const reader = await (await host.connect()).attach(session.id);
    await reader.settled();
    expect(reader.view.paused).toBe("aborted");
  });

  test("prompts that finish during a drain do not use up the resumes of those behind them", async () => {
    const { model, host, session } = await startSession({ resumeWithin: "1h", grace: "1m" });
    const holds = Array.from({ length: 5 }, gate);
    for (const hold of holds) {
      model.reply(hold, say("Done"));
      await session.followUp("Go");
    }
    for (const hold of holds.slice(0, 4)) {
      await hold.reached;
      const draining = host.server.drain();
      hold.open();
      await draining;
      await host.start();
    }
    await expect.poll(() => model.requests.length).toBe(5);
  });
});

describe("SIGTERM", () => {
  test("fails readiness, lets the run finish in view, starts nothing new, and asks clients to come back", async () => {
    const { model, host, session } = await start(["--grace", "1m"]);
    const raw = await greet(host);
    const hold = gate();
    model.reply(hold, say("Finished"));
    await session.prompt("Go");
    await session.followUp("Queued");
    await hold.reached;

    const ended = host.stop("SIGTERM");
    await expect.poll(async () => (await http(`${host.url}/readyz`)).status).toBe(503);
    expect((await raw.request("followUp", { session: session.id, text: "No" })).error.code).toBe("shutting_down");
    const held = session.followUp("For the next server");
    hold.open();
    expect(await raw.closed).toBe(CLOSE_CODES.shutting_down);
    expect((await ended).code).toBe(0);
    expect(lines(session)).toEqual(["user: Go", "assistant: Finished"]);

    await host.start();
    await held;
    await session.settled();
    expect(lines(session).filter((line) => line.startsWith("user"))).toEqual([
      "user: Go",
      "user: Queued",
      "user: For the next server",
    ]);
  });

  test("ends a tool's children once the grace is over, and marks the run", async () => {
    const { model, host, session } = await start(["--grace", "100ms"]);
    put(host.workspace, "child.sh", ENDLESS);
    model.reply(bash("sh child.sh & wait"));
    await session.prompt("Go");
    const child = Number(liveText(await until(session, (view) => /^\d+\n/.test(liveText(view)))));

    expect((await host.stop("SIGTERM")).code).toBe(0);
    await expect.poll(() => isRunning(child)).toBe(false);
    await host.start();
    const { view } = await (await host.connect()).attach(session.id);
    expect(view.paused).toBe("interrupted");
    expect(view.items.at(-1).code).toBe("interrupted");
  });
});
