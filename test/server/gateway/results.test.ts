import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { Value } from "typebox/value";
import { describe, expect, test } from "vitest";
import { PromptResult } from "../../../protocol/result.ts";
import { installExtension } from "../../support/files.ts";
import { scriptModel, startServer, startSession } from "../../support/pier.ts";
import { startCluster } from "../../support/services/cluster.ts";
import { HAS_SERVICES } from "../../support/services/databases.ts";
import { bash, fail, gate, say, usage } from "../../support/services/model.ts";
import { conversation, header, toJsonl } from "../../support/session-files.ts";
import { SOAKING } from "../../support/soak.ts";
import { watchQueries } from "../../support/store.ts";
import { addPaidModel, scriptFor } from "../../support/tasks.ts";
import { ask, nextDialog } from "../../support/views.ts";

async function start(options) {
  const world = await startSession(options);
  const script = scriptFor(world.host);
  const resultOf = ({ id }, wait = 30) => script.result(world.session.id, { prompt: id, wait });
  return { ...world, script, resultOf };
}

test("a task that does not stream is answered at once, and its result and the list say how it ended", async () => {
  const model = await scriptModel();
  addPaidModel(model);
  const script = scriptFor(await startServer());
  const hold = gate();
  model.reply(say("Looking"), bash("true"), usage(1e5, 1));
  model.reply(hold, say("All ", "good"), usage(2e5, 2));
  const started = await script.post("/api/tasks", { prompt: "Go", stream: false, model: "paid/m" });
  const { session, prompt } = started.body;
  expect([started.status, started.headers["pier-session"]]).toEqual([202, session]);

  await hold.reached;
  expect(await script.result(session, { wait: 0.02 })).toMatchObject({ status: "running", text: null });
  expect(await script.line(session)).not.toHaveProperty("outcome");
  const waiting = script.result(session);
  await expect.poll(script.connections).toBe(1);
  hold.open();
  const spent = { input: 3e5, output: 3, cacheRead: 0, cacheWrite: 0, cost: 0.3 };
  expect(await waiting).toEqual({ prompt, status: "done", text: "All good", output: null, error: null, usage: spent });
  expect(Value.Check(PromptResult, await waiting)).toBe(true);
  expect(await script.line(session)).toMatchObject({ outcome: "done", cost: expect.closeTo(0.3) });

  model.reply(fail(401, "Bad key"));
  await script.post(`/api/sessions/${session}/prompt`, { prompt: "Again" });
  const error = expect.stringContaining("Bad key");
  expect(await script.result(session)).toMatchObject({ status: "failed", error, usage: { cost: 0 } });
  expect((await script.line(session)).outcome).toBe("failed");
  expect(await script.result(session, { prompt })).toEqual(await waiting);

  model.reply(bash("true"), usage(1e6, 0));
  const capped = await script.start({ model: "paid/m", spendingCap: 0.5 });
  expect(await script.result(capped.session)).toMatchObject({ status: "failed", error: expect.stringMatching(/cap/) });
});

test("the list does not say done while the last prompt is held up in a paused queue", async () => {
  const model = await scriptModel();
  addPaidModel(model);
  const script = scriptFor(await startServer());
  const hold = gate();
  model.reply(hold, say("Costly"), usage(1e6, 0));
  const { session, prompt } = await script.start({ model: "paid/m", spendingCap: 0.5 });
  await hold.reached;
  await script.post(`/api/sessions/${session}/prompt`, { prompt: "More", mode: "followUp" });
  hold.open();
  expect(await script.result(session)).toMatchObject({ status: "failed", error: expect.stringMatching(/queued/) });
  expect((await script.result(session, { prompt })).status).toBe("done");
  expect((await script.line(session)).outcome).toBe("failed");
});

test("bad requests are refused, and JSON in Accept still gets a task's stream", async () => {
  const { script, session } = await start();
  const statusOf = async (query) => (await script.get(`/api/sessions/${session.id}/result?${query}`)).status;
  expect(await statusOf("")).toBe(404);
  await ask(session, "Go");
  const queries = ["prompt=none", "wait=-1", "wait=soon", "wait=3601", "wiat=1", "wait=1"];
  expect(await Promise.all(queries.map(statusOf))).toEqual([404, 400, 400, 400, 400, 200]);
  const streamed = await script.post("/api/tasks", { prompt: "Go" }, { accept: "application/json" });
  expect(streamed).toMatchObject({ status: 200, body: "echo: Go\n" });
});

test("each prompt has its own result: steered, queued, removed, paused, retried, or on a branch that was left", async () => {
  const { model, script, session, resultOf } = await start();
  const hold = gate();
  model.reply(hold, bash("true"));
  model.reply(say("Both"));
  const stuck = gate();
  model.reply(say("Half"), stuck);
  const first = await session.prompt("First");
  await hold.reached;
  const steer = await session.steer("Steer");
  const [second, third] = [await session.followUp("Second"), await session.followUp("Third")];
  const removed = await session.followUp("Removed");
  expect(await script.result(session.id, {})).toMatchObject({ prompt: removed.id, status: "running" });
  await session.removeQueued(removed.id);
  expect(await resultOf(removed)).toMatchObject({ status: "stopped", error: expect.stringMatching(/off the queue/) });

  hold.open();
  expect(await resultOf(first)).toMatchObject({ status: "done", text: "Both", usage: { input: 20 } });
  expect(await resultOf(steer)).toMatchObject({ status: "done", text: "Both", usage: { input: 10 } });
  await stuck.reached;
  await script.post(`/api/sessions/${session.id}/abort`, {});
  expect(await resultOf(second)).toMatchObject({ status: "stopped", error: "The run was stopped." });
  expect(await resultOf(third)).toMatchObject({ status: "stopped", error: expect.stringMatching(/still queued/) });
  expect((await script.line(session.id)).outcome).toBe("stopped");

  model.reply(fail(401, "Bad key"));
  await session.resume();
  expect((await resultOf(third)).status).toBe("failed");
  await session.settled();
  await session.retry(session.view.head);
  expect(await resultOf(third)).toMatchObject({ status: "done", text: "echo: Third", error: null });
  await session.navigate(session.view.items[0].id);
  expect((await resultOf(third)).text).toBe("echo: Third");
  expect((await resultOf(second)).status).toBe("stopped");
});

test("a restart fails an interrupted prompt until it is resumed, and not at all if the server resumes it", async () => {
  const { model, host, script, session, resultOf } = await start({ grace: 0 });
  const interrupt = async (text, changes) => {
    const hold = gate();
    model.reply(say("Half"), hold);
    const prompt = await session.prompt(text);
    await hold.reached;
    const waiting = script.get(`/api/sessions/${session.id}/result?wait=30`).catch(() => ({ status: 503 }));
    await expect.poll(script.connections).toBe(2);
    model.reply(say(`Finished ${text}`));
    await host.restart(changes);
    expect((await waiting).status).toBe(503);
    return prompt;
  };
  const first = await interrupt("one");
  expect(await resultOf(first)).toMatchObject({ status: "failed", error: "The run was interrupted." });
  expect((await script.line(session.id)).outcome).toBe("failed");
  await session.resume();
  expect(await resultOf(first)).toMatchObject({ status: "done", text: "Finished one" });

  const second = await interrupt("two", { resumeWithin: "1m" });
  expect(await resultOf(second)).toMatchObject({ status: "done", text: "Finished two" });
  expect((await resultOf(first)).text).toBe("Finished one");
});

test("a dialog ends a wait, and a driver answers it over HTTP, once", async () => {
  const { model, host, client, session } = await start({ approvals: "ask" });
  const guest = async (role) => scriptFor({ url: host.url, token: (await client.share(session.id, { role })).token });
  const [viewer, driver] = [await guest("viewer"), await guest("driver")];
  model.reply(bash("echo approved"));
  await session.prompt("Go");
  expect((await viewer.result(session.id)).status).toBe("waiting");
  const { dialogs } = (await viewer.get(`/api/sessions/${session.id}/dialogs`)).body;
  expect(dialogs).toEqual([await nextDialog(session)]);

  const answer = async (who, body, headers) =>
    (await who.post(`/api/sessions/${session.id}/dialogs/${dialogs[0].id}`, body, headers)).status;
  const allow = [{ decision: "allow" }, { "idempotency-key": "once" }];
  expect([await answer(viewer, ...allow), await answer(driver, { confirmed: true })]).toEqual([403, 400]);
  expect([await answer(driver, ...allow), await answer(driver, ...allow)]).toEqual([200, 200]);
  expect(await answer(driver, { decision: "deny" })).toBe(409);
  expect(await viewer.result(session.id)).toMatchObject({ status: "done", text: "echo: approved\n" });
});

test("a prompt that an extension handles has a result too", async () => {
  installExtension(`
    pi.registerCommand("hello", { handler: async () => pi.sendMessage({ customType: "x", content: "Ahoy", display: true }) });
    pi.registerCommand("boom", { handler: async () => { throw new Error("Kaboom"); } });
    pi.on("input", ({ text }) => (text === "Swallowed" ? { action: "handled" } : undefined));`);
  const { session, resultOf } = await start();
  const run = async (text) => resultOf(await session.followUp(text));
  expect(await run("/hello")).toMatchObject({ status: "done", text: "Ahoy" });
  expect(await run("/boom")).toMatchObject({ status: "failed", error: expect.stringContaining("Kaboom") });
  expect(await run("Swallowed")).toMatchObject({ status: "done", text: null });
});

test("a prompt with no stored result is read from the transcript, and a stored result needs no search", async () => {
  const { host, client, script, session, resultOf } = await start();
  const long = '"é😀\n'.repeat(60_000);
  const entries = conversation(300, (index) => (index === 299 ? long : `text ${index}`));
  const { session: imported } = await client.import(toJsonl([header({ cwd: host.workspace }), ...entries]));
  expect(await script.result(imported)).toMatchObject({ status: "done", text: long, usage: { cost: 0.5 } });
  expect((await script.result(imported, { prompt: "e0" })).text).toBe("text 1");

  const { id: prompt } = (await script.post(`/api/sessions/${imported}/prompt`, { prompt: "Mine" })).body;
  await script.result(imported);
  const queries = watchQueries();
  expect((await script.result(imported, { prompt })).text).toBe("echo: Mine");
  expect(queries.stop(host).statements).toBeLessThan(3);

  // An older release leaves the stored results as they were while the session goes on.
  const first = await session.prompt("First");
  await resultOf(first);
  const db = new DatabaseSync(join(host.dataDir, "pier.db"));
  const { stale } = db.prepare("select state ->> 'results' as stale from sessions where id = ?").get(session.id);
  await ask(session, "Second");
  await host.stop();
  db.prepare("update sessions set state = json_set(state, '$.results', json(?)) where id = ?").run(stale, session.id);
  db.exec("delete from records");
  db.close();
  await host.start();
  expect([(await script.result(session.id)).text, (await resultOf(first)).text]).toEqual([
    "echo: Second",
    "echo: First",
  ]);
  expect(await script.line(session.id)).not.toHaveProperty("outcome");
});

describe.skipIf(!HAS_SERVICES || !SOAKING)("in a cluster", { timeout: 180_000 }, () => {
  test("another node answers dialogs, and its wait outlasts the death of the node that runs the retry", async () => {
    const { model, nodes } = await startCluster({ size: 2, flagsOf: () => ["--resume-within", "1m"] });
    const [owner, other] = nodes.map(scriptFor);
    const hold = gate();
    model.reply(bash("true"));
    model.reply(say("Not JSON"));
    model.reply(hold);
    model.reply(say("7"));
    const { session } = await owner.start({ approvals: "ask", outputSchema: { type: "integer" } });
    expect((await other.result(session)).status).toBe("waiting");
    const [dialog] = (await other.get(`/api/sessions/${session}/dialogs`)).body.dialogs;
    await other.post(`/api/sessions/${session}/dialogs/${dialog.id}`, { decision: "allow" });

    const waiting = other.result(session, { wait: 120 });
    await hold.reached;
    await nodes[0].stop("SIGKILL");
    expect(await waiting).toMatchObject({ status: "done", output: 7 });
    expect([model.requests.length, (await other.line(session)).outcome]).toEqual([4, "done"]);
  });
});
