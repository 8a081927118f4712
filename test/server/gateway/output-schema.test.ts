import { expect, onTestFinished, test, vi } from "vitest";
import { LIMITS } from "../../../protocol/index.ts";
import { assertUsableSchema, checkAnswer } from "../../../server/common/output-schema/check.ts";
import { SqlStore } from "../../../server/store/sql-store.ts";
import { bearer } from "../../support/dialects.ts";
import { scriptModel, startServer } from "../../support/pier.ts";
import { gate, say, textOfMessage, usage } from "../../support/services/model.ts";
import { addPaidModel, scriptFor } from "../../support/tasks.ts";
import { ask, lines } from "../../support/views.ts";

const outputSchema = { type: "object", properties: { count: { type: "integer" } }, required: ["count"] };
const KEY = { "idempotency-key": "the-task" };

async function start(options) {
  const model = await scriptModel();
  addPaidModel(model);
  const host = await startServer(options);
  return { model, host, script: scriptFor(host) };
}

test.each([
  [{ type: "strng" }, /#\/type must be one of/],
  [{ properties: { a: { requierd: ["b"] } } }, /#\/properties\/a\/requierd is not a keyword/],
  [{ properties: { a: "string" } }, /#\/properties\/a must be a schema/],
  [{ items: [{ minLength: -1 }] }, /items\/0\/minLength must be a whole number/],
  [{ pattern: "(" }, /pattern must be a regular expression/],
  [{ patternProperties: { "(": true } }, /not a regular expression/],
  [{ $ref: "other.json" }, /not in this schema/],
  [{ $ref: "#" }, /refers to itself/],
  [{ description: "x".repeat(LIMITS.outputSchemaBytes) }, /can have 65536 bytes/],
])("bad schema %# is refused with the reason", async (schema, reason) => {
  await expect(assertUsableSchema(schema)).rejects.toThrow(reason);
});

test("references are followed, and JSON is found in a block of Markdown", async () => {
  const node = { type: "object", "x-note": 1, properties: { type: { items: { $ref: "#/$defs/a~1b" } } } };
  const schema = { $defs: { "a/b": node }, $ref: "#/$defs/a~1b" };
  await assertUsableSchema(schema);
  const check = (answer) => checkAnswer(JSON.stringify(schema), answer);
  const json = '{"type": [{"note": "```"}]}';
  expect(await check(`\`\`\`sh\nls\n\`\`\`\nSo:\n\`\`\`json\n${json}\n\`\`\`\nDone.`)).toEqual({ type: "fits", json });
  expect(await check(`  \`\`\`\`json\n  ${json}\n  \`\`\`\``)).toEqual({ type: "fits", json });
  expect(await check('{"type": [1]}')).toEqual({ type: "wrong", reason: expect.stringMatching(/^\/type\/0 must be/) });
  expect((await check(`{}${" ".repeat(LIMITS.outputBytes)}`)).reason).toMatch(/longer than/);
});

test("the model is told why its answer does not fit, and a repeated request changes nothing", async () => {
  const { model, host, script } = await start();
  expect((await script.post("/api/tasks", { prompt: "Go", outputSchema: { type: 1 } })).status).toBe(400);
  expect((await script.get("/api/sessions")).body.sessions).toEqual([]);

  model.reply(say('{"count": "three"}'));
  model.reply(say('{"count": 12345678901234567890}'));
  const task = await script.start({ outputSchema }, KEY);
  expect(await script.result(task.session)).toMatchObject({
    prompt: task.prompt,
    status: "done",
    usage: { input: 20 },
  });
  const [prompt, , retry] = model.context.map(textOfMessage);
  expect([prompt, retry]).toEqual(Array(2).fill(expect.stringContaining(JSON.stringify(outputSchema))));
  expect(retry).toContain("/count must be integer");
  expect(await script.line(task.session)).toMatchObject({ preview: "Go", outcome: "done" });

  await host.restart();
  expect(await script.start({ outputSchema }, KEY)).toEqual(task);
  expect((await script.start({ outputSchema: {} }, KEY)).error.code).toBe("key_conflict");
  expect((await script.post("/api/tasks", { prompt: "Go", outputSchema }, KEY)).body).toMatch(/three.*12345/s);
  expect(model.requests).toHaveLength(2);

  await script.post(`/api/sessions/${task.session}/prompt`, { prompt: "In words" });
  expect(await script.result(task.session)).toMatchObject({ status: "done", text: "echo: In words", output: null });
  const url = `${host.url}/api/sessions/${task.session}/result?prompt=${task.prompt}`;
  expect(await (await fetch(url, { headers: bearer(host) })).text()).toContain(
    '"output":{"count": 12345678901234567890}',
  );
});

test("the retries run out, and the stream and the result both fail", async () => {
  const { model, host, script } = await start();
  model.otherwise = () => say("No");
  const body = JSON.stringify({ prompt: "Go", outputSchema });
  const response = await fetch(`${host.url}/api/tasks`, { method: "POST", headers: bearer(host), body });
  await expect(response.text()).rejects.toThrow();
  const session = response.headers.get("pier-session");
  const error = expect.stringMatching(/does not fit the schema: it is not JSON/);
  expect(await script.result(session)).toMatchObject({ status: "failed", text: "No", output: null, error });
  expect([model.requests.length, (await script.line(session)).outcome]).toEqual([3, "failed"]);
});

test("a retry happens once if the agent is lost just after the answer, and is counted across a restart", async () => {
  const { model, host, script } = await start({ grace: 0, resumeWithin: "1m" });
  const { write } = SqlStore.prototype;
  let refused = false;
  const spy = vi.spyOn(SqlStore.prototype, "write").mockImplementation(function (session, epoch, change) {
    if (refused || !change.entries?.some(({ item }) => item?.replaces?.endsWith(".1"))) {
      return write.call(this, session, epoch, change);
    }
    refused = true;
    return Promise.reject(new Error("The disk is full."));
  });
  onTestFinished(() => spy.mockRestore());
  const hold = gate();
  model.reply(say("No"));
  model.reply(hold);
  model.otherwise = () => say("No");
  const task = await script.start({ outputSchema }, KEY);
  await hold.reached;
  await host.restart();
  await script.start({ outputSchema }, KEY);

  expect((await script.result(task.session)).error).toMatch(/does not fit/);
  const { view } = await (await host.connect()).attach(task.session);
  const prompts = view.items.filter(({ kind }) => kind === "user").map(({ replaces }) => replaces);
  expect([refused, ...prompts]).toEqual([true, task.prompt, `${task.prompt}.1`, `${task.prompt}.2`]);
});

test("a retry waits at the spending cap, and is dropped if the session goes on to something else", async () => {
  const { model, host, script } = await start();
  const client = await host.connect();
  const startCapped = async () => {
    model.reply(say("No"), usage(1e6, 0));
    const task = await script.start({ outputSchema, model: "paid/m", spendingCap: 1 });
    expect((await script.result(task.session)).status).toBe("failed");
    const session = await client.attach(task.session);
    await session.setSpendingCap(null);
    return session;
  };
  const resumed = await startCapped();
  model.reply(say('{"count": 1}'));
  await resumed.resume();
  expect(await script.result(resumed.id)).toMatchObject({ status: "done", output: { count: 1 } });

  const changed = await startCapped();
  await ask(changed, "Never mind");
  expect([changed.view.queue, lines(changed).at(-1)]).toEqual([[], "assistant: echo: Never mind"]);
});

test("a pattern that never ends fails its task, and the server goes on answering meanwhile", async () => {
  const { model, script } = await start();
  model.reply(say(`"${"a".repeat(60)}!"`));
  const { session } = await script.start({ outputSchema: { type: "string", pattern: "^(a+)+$" } });
  await expect.poll(() => model.requests.length, { interval: 5 }).toBe(1);
  let answered = 0;
  while ((await script.result(session, {})).status === "running") answered++;
  expect(answered).toBeGreaterThan(10);
  expect(await script.result(session)).toMatchObject({ status: "failed", error: expect.stringMatching(/took over/) });
  expect(model.requests).toHaveLength(1);
  expect((await checkAnswer("{}", "1")).type).toBe("fits");
});
