import { expect, test } from "vitest";
import { callback } from "../../../support/callback.ts";
import { spawnServer } from "../../../support/command.ts";
import { installExtension } from "../../../support/files.ts";
import { scriptModel, startSession } from "../../../support/pier.ts";
import { bash, say, textOfMessage } from "../../../support/services/model.ts";
import { SOAKING } from "../../../support/soak.ts";
import { query } from "../../../support/store.ts";
import { ask, lines, until } from "../../../support/views.ts";

const storedKinds = (host) =>
  query(host, "select node from entries where node is not null order by sequence").map(
    ({ node }) => JSON.parse(node).kind,
  );

test("P3: the prompt is stored before the model is called, and a tool call before it runs", async () => {
  const seen = [];
  const look = () => void seen.push(storedKinds(host));
  installExtension(`pi.on("tool_call", ${await callback(look)});`);
  const { model, host, session } = await startSession();
  model.reply(look, bash("true"));
  model.reply(look, say("Done"));

  await ask(session, "Go");
  expect(seen).toEqual([["user"], ["user", "assistant"], ["user", "assistant", "tool"]]);
});

test("P3: an item is in the database by the time that a viewer has it", async () => {
  const { model, host, session } = await startSession();
  model.reply(bash("echo a"), bash("echo b"));
  const unstored = [];
  session.subscribe(() => {
    const stored = query(host, "select id from entries").map((row) => row.id);
    unstored.push(...session.view.items.filter((item) => !stored.includes(item.id)));
  });
  await ask(session, "Go");
  expect(session.view.items).toHaveLength(5);
  expect(unstored).toEqual([]);
});

test.each(SOAKING ? ["SIGTERM", "SIGKILL"] : ["SIGKILL"])(
  "P3: after %s the conversation is there, and goes on",
  async (signal) => {
    const model = await scriptModel();
    const host = await spawnServer();
    const client = await host.connect();
    const session = await client.create({ name: "Kept" });
    await ask(session, "one");
    const before = session.view;

    await host.stop(signal);
    await until(session, (view) => !view.confirmed);
    await host.start();
    const fresh = await (await host.connect()).attach(session.id);
    expect(fresh.view).toEqual({ ...before, revision: fresh.view.revision });
    expect(fresh.view.revision).toBeGreaterThan(before.revision);

    await ask(session, "two");
    expect(lines(session)).toEqual(["user: one", "assistant: echo: one", "user: two", "assistant: echo: two"]);
    expect(model.context.map(textOfMessage)).toEqual(["one", "echo: one", "two"]);
  },
);

test("reading a session does not load its agent", async () => {
  let starts = 0;
  installExtension(`pi.on("session_start", ${await callback(() => starts++)});`);
  const { host, client, session } = await startSession();
  await ask(session, "one");
  await host.restart();

  const reader = await (await host.connect()).attach(session.id);
  await reader.rename("Read");
  await client.list();
  expect(reader.view).toMatchObject({ name: "Read", usage: { input: 10, output: 5 }, contextTokens: 15 });
  expect(starts).toBe(1);
  await ask(reader, "two");
  expect(starts).toBe(2);
});
