import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Silence } from "../../../../server/session/live/silence.ts";
import { ManualClock } from "../../../support/clock.ts";
import { putInPi } from "../../../support/files.ts";
import { startServer, startSession } from "../../../support/pier.ts";
import { bash, fail, gate, say, think } from "../../../support/services/model.ts";
import { openai, PROVIDERS, startProviders } from "../../../support/services/providers.ts";
import { ask, lines, until } from "../../../support/views.ts";

const newestReply = ({ view }) => view.items.findLast(({ kind }) => kind === "assistant").id;

async function retry(session) {
  await session.retry(newestReply(session));
  await session.settled();
}

test("retry sends the failed request again, also after a restart and an import, and repeats no call", async () => {
  const { model, host, session } = await startSession();
  model.reply(bash("echo ran >> log"));
  for (let count = 0; count < 2; count++) model.reply(fail(401, "Bad key"));
  await ask(session, "Go");
  const failed = model.context;

  await host.restart();
  const client = await host.connect();
  const restarted = await client.attach(session.id);
  await retry(restarted);
  expect([model.requests.length, model.context]).toEqual([3, failed]);

  const exported = await (await client.export(session.id)).text();
  const other = await (await startServer({ workspaces: [host.workspace] })).connect();
  const imported = await other.attach((await other.import(exported)).session);
  model.reply(say("Done."));
  await retry(imported);
  expect([model.requests.length, model.context]).toEqual([4, failed]);
  expect(lines(imported).filter((line) => /^user|Done/.test(line))).toEqual(["user: Go", "assistant: Done."]);
  expect(readFileSync(join(host.workspace, "log"), "utf8")).toBe("ran\n");
});

test("each of pi's providers sends the same request for a retry", async () => {
  const providers = await startProviders();
  providers.respond = openai(401, "invalid_request_error", "invalid_api_key", "Bad key");
  const client = await (await startServer()).connect();
  for (const name of PROVIDERS) {
    const session = await client.create({ model: `${name}-mock/model` });
    await ask(session, "Go");
    await retry(session);
    const [first, ...later] = providers.requests.splice(0);
    expect(later, name).toEqual([first]);
  }
});

test("an empty reply can be retried, and the model is not shown it", async () => {
  const { model, session } = await startSession();
  model.reply(think("Hmm."));
  await ask(session, "Go");
  await retry(session);
  expect(model.requests[1].body.messages).toEqual(model.requests[0].body.messages);
  expect(lines(session).at(-1)).toBe("assistant: echo: Go");
});

test("only the newest reply can be retried, if it failed and nothing runs, and a key counts once", async () => {
  const { model, session } = await startSession();
  const hold = gate();
  model.reply(fail(400, "First"));
  model.reply(hold, fail(400, "Second"));
  await ask(session, "Go");
  const first = newestReply(session);
  await session.retry(first, { key: "once" });
  await expect(session.retry(first)).rejects.toMatchObject({ code: "busy" });
  hold.open();
  await session.settled();
  await session.retry(first, { key: "once" });
  await expect(session.retry(first)).rejects.toMatchObject({ code: "invalid_request" });
  expect(model.requests.length).toBe(2);

  await retry(session);
  await expect(session.retry(newestReply(session))).rejects.toMatchObject({ code: "invalid_request" });
});

test("a queue that the failure paused runs after a retry that works, and not after one that fails", async () => {
  const { model, session } = await startSession();
  const hold = gate();
  model.reply(hold, fail(401, "Bad key"));
  model.reply(fail(401, "Bad key"));
  await session.prompt("First");
  await session.followUp("Second");
  hold.open();
  await session.settled();
  await retry(session);
  expect([session.view.paused, session.view.queue.length]).toEqual(["failed", 1]);
  await retry(session);
  expect(lines(session).slice(3)).toEqual(["assistant: echo: First", "user: Second", "assistant: echo: Second"]);
});

test("a queue that a person stopped stays paused through a retry", async () => {
  putInPi("settings.json", { retry: { baseDelayMs: 60_000 } });
  const { model, session } = await startSession();
  model.reply(fail(503, "Overloaded"));
  await session.prompt("First");
  await session.followUp("Second");
  await until(session, ({ phase }) => phase === "retrying");
  await session.abort();
  await retry(session);
  expect(lines(session).at(-1)).toBe("assistant: echo: First");
  expect([session.view.paused, session.view.queue.length]).toEqual(["aborted", 1]);
});

test("a silence counts from the last sign of the provider, and ends with the next", () => {
  const clock = new ManualClock();
  const reported = [];
  const silence = new Silence(clock, () => reported.push(silence.since));
  silence.restart();
  clock.advance(9000);
  const lastSign = clock.now();
  silence.restart();
  clock.advance(9999);
  expect(reported).toEqual([]);
  clock.advance(60_000);
  silence.restart();
  silence.stop();
  expect([reported, clock.timers.size]).toEqual([[lastSign, undefined], 0]);
});
