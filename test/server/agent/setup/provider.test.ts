import { expect, test } from "vitest";
import { PI } from "../../../support/command.ts";
import { putInPi } from "../../../support/files.ts";
import { startSession } from "../../../support/pier.ts";
import { bash, cut, fail, gate, say, textOfMessage, usage } from "../../../support/services/model.ts";
import { ask, lines, textOf, until } from "../../../support/views.ts";

test.each([
  ["a 401", [fail(401, "Bad key")], /401.*Bad key/],
  ["a 429", [fail(429, "Slow down")], /429.*Slow down/],
  ["a 500", [fail(500, "Broken")], /500.*Broken/],
  ["a cut stream", [say("Half a"), cut], /\w/],
])("%s shows in the transcript, and the session stays usable", async (_, steps, error) => {
  putInPi("settings.json", { retry: { enabled: false } });
  const { model, session } = await startSession();
  model.reply(steps);
  await ask(session, "one");
  expect(session.view.items[1]).toMatchObject({ stopReason: "error", error: expect.stringMatching(error) });
  expect(session.view.live).toEqual([]);

  await ask(session, "two");
  expect(lines(session).at(-1)).toBe("assistant: echo: two");
});

test("a retry is in the snapshot, for a newcomer too, and can be aborted", async () => {
  putInPi("settings.json", { retry: { baseDelayMs: 50_000, maxRetries: 2 } });
  const { model, host, session } = await startSession();
  model.reply(fail(500, "Broken"));
  await session.prompt("Go");
  await until(session, (view) => view.phase === "retrying");

  const { view } = await (await host.connect()).attach(session.id);
  expect(view.retry).toMatchObject({ attempt: 1, maxAttempts: 2, error: expect.stringContaining("Broken") });
  expect(view.retry.at).toBeGreaterThan(Date.now());
  await session.abort();
  expect(session.view).toMatchObject({ phase: "idle", retry: null });
});

test("a failed attempt stays in the transcript, and the model is not shown it", async () => {
  putInPi("settings.json", { retry: { baseDelayMs: 1 } });
  const { model, session } = await startSession();
  model.reply(say("Half a"), cut);
  await ask(session, "Go");
  expect(lines(session)).toEqual(["user: Go", "assistant: Half a", "assistant: echo: Go"]);
  expect(model.context.map(textOfMessage)).toEqual(["Go"]);
});

test("a compaction is a phase, adds a summary, changes no item, and holds after a restart", async () => {
  putInPi("settings.json", { compaction: { keepRecentTokens: 1 } });
  const { model, host, session } = await startSession();
  await ask(session, "the oldest prompt");
  const hold = gate();
  model.reply(say("Long"), usage(127_000, 5));
  model.otherwise = () => [hold, say("THE SUMMARY")];
  await session.prompt("two");
  const { items } = await until(session, (view) => view.phase === "compacting" && view.items.length === 4);

  hold.open();
  await session.settled();
  expect(session.view.items.slice(0, 4)).toEqual(items);
  expect(session.view.items[4]).toMatchObject({ kind: "summary", reason: "compaction" });
  expect(session.view.contextTokens).toBeNull();

  await host.restart();
  await ask(session, "three");
  expect(JSON.stringify(model.context)).toContain("THE SUMMARY");
  expect(JSON.stringify(model.context)).not.toContain("the oldest prompt");
});

test("a failure pauses the queue, so that the prompts behind it are not spent on the same error", async () => {
  const { model, session } = await startSession();
  const hold = gate();
  model.reply(hold, fail(401, "Bad key"));
  await session.prompt("one");
  await session.followUp("two");
  hold.open();
  await session.settled();
  expect(session.view).toMatchObject({ paused: "failed", queue: [{ preview: "two" }] });

  await session.resume();
  await session.settled();
  expect(lines(session).at(-1)).toBe("assistant: echo: two");
});

test.each(["auth.json", "trust.json"])("a damaged %s is named", async (name) => {
  putInPi(name, "{");
  await expect(startSession()).rejects.toMatchObject({
    code: "bad_configuration",
    message: expect.stringContaining(name),
  });
});

test("when a child pi does not know the endpoint's model, the session says what to do", async () => {
  const { model, session } = await startSession();
  model.reply(bash(`"${process.execPath}" "${PI}" --model "$PI_PROVIDER/$PI_MODEL" -p Hello`));
  await ask(session, "Go");
  await ask(session, "Again");
  const advice = session.view.items.filter(({ code }) => code === "child_pi_model");
  expect(advice.map(textOf)).toEqual([expect.stringContaining("models.json")]);
});
