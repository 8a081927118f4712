import { once } from "node:events";
import { request } from "node:http";
import { Validator } from "@seriousme/openapi-schema-validator";
import { Value } from "typebox/value";
import { expect, test } from "vitest";
import { LIMITS } from "../../../protocol/index.ts";
import { spawnServer } from "../../support/command.ts";
import { bearer, readRecords } from "../../support/dialects.ts";
import { installExtension, PIXEL } from "../../support/files.ts";
import { scriptModel, startSession } from "../../support/pier.ts";
import { bash, fail, gate, say } from "../../support/services/model.ts";
import { ask, lines, until } from "../../support/views.ts";

const NDJSON = { accept: "application/x-ndjson" };

function api(host, path, body = undefined, headers = {}, more = {}) {
  const method = body === undefined ? "GET" : "POST";
  const text = typeof body === "object" ? JSON.stringify(body) : body;
  return fetch(host.url + path, { method, body: text, headers: { ...bearer(host), ...headers }, ...more });
}

/** All of a response, and whether it ended whole. */
function read(host, path, body, headers = {}) {
  return new Promise((resolve) => {
    const options = { method: "POST", headers: { ...bearer(host), ...headers } };
    request(host.url + path, options, (response) => {
      let text = "";
      response.setEncoding("utf8").on("error", () => {});
      response.on("data", (more) => {
        text += more;
      });
      response.on("close", () => resolve({ text, whole: response.complete, headers: response.headers }));
    }).end(JSON.stringify(body));
  });
}

test("the routes do what the OpenAPI document says, and it validates", async () => {
  const { model, host } = await startSession();
  const document = await (await api(host, "/openapi.json")).json();
  expect(await new Validator().validate(document)).toEqual({ valid: true });
  expect(Object.keys(document.paths)).toHaveLength(22);

  const made = await api(host, "/api/sessions", { name: "By HTTP" });
  const { session } = await made.json();
  const json = async (path, body) => {
    const answer = await (await api(host, `/api/sessions${path.replace("{id}", session)}`, body)).json();
    const { responses } = document.paths[`/api/sessions${path}`][body ? "post" : "get"];
    expect([...Value.Errors(responses[200].content["application/json"].schema, answer)], path).toEqual([]);
    return answer;
  };
  const hold = gate();
  model.reply(say("x".repeat(300_000)), hold);
  const images = [{ mimeType: "image/png", data: Buffer.from(PIXEL).toString("base64") }];
  await json("/{id}/prompt", { prompt: "Go", images });
  await hold.reached;
  expect((await api(host, `/api/sessions/${session}/prompt`, { prompt: "Too soon" })).status).toBe(409);
  await expect.poll(async () => (await json("/{id}")).snapshot.live[0]?.content[0]?.position).toBe(300_000);
  await json("/{id}/abort", {});

  const { items } = await json("/{id}/history");
  const value = async ({ id }) => (await api(host, `/api/sessions/${session}/values/${id}`)).bytes();
  expect([made.status, ...items.map(({ kind }) => kind)]).toEqual([201, "user", "assistant", "notice"]);
  expect(await value(items[0].content[1].data)).toEqual(PIXEL);
  expect(await value(items[1].content[0].full)).toHaveLength(300_000);
  expect((await api(host, `/api/sessions/${session}/values/none`)).status).toBe(404);
  expect((await json("")).sessions[0].name).toBe("By HTTP");
  expect((await (await api(host, "/api/sessions?archived=true")).json()).sessions).toEqual([]);
  expect((await api(host, `/api/sessions/${session}`, undefined, {}, { method: "DELETE" })).status).toBe(204);
});

test.each([
  ["/api/tasks", "{", 400, "invalid_request", /not JSON/],
  ["/api/tasks", "null", 400, "invalid_request", /prompt/],
  ["/api/tasks", { promt: "x" }, 400, "invalid_request", /promt is not/],
  ["/api/tasks", { prompt: " " }, 400, "invalid_request", /empty/],
  ["/api/tasks", { prompt: "x", model: "none" }, 400, "unknown_model", /scripted/],
  [
    "/api/tasks",
    { prompt: "x", images: [{ mimeType: "image/png", data: "data:,x" }] },
    400,
    "invalid_request",
    /base64/,
  ],
  ["/api/tasks", { prompt: "x".repeat(LIMITS.promptBytes + 1) }, 413, "too_large", /longer/],
  ["/api/sessions?archived=perhaps", undefined, 400, "invalid_request", /archived/],
  ["/api/sessions/none/events", undefined, 404, "not_found", /no session/],
  ["/api/sessions/%zz", undefined, 400, "invalid_request", /url/],
  ["/api/nothing", undefined, 404, "not_found", /nothing/],
])("refusal %#, at %s, has the one shape and leaves nothing behind", async (path, body, status, code, message) => {
  const { host, client } = await startSession();
  const response = await api(host, path, body);
  expect([response.status, await response.json()]).toEqual([
    status,
    { error: { code, message: expect.stringMatching(message) } },
  ]);
  expect((await client.list()).sessions).toHaveLength(1);
});

test("a task streams its text, and goes on when the caller hangs up", async () => {
  const { model, host, client } = await startSession();
  const hold = gate();
  model.reply(say("Looking \ud83d", "\ude00"), bash("echo hidden"));
  model.reply(say("Found"), hold, say(" it."));
  const hangUp = new AbortController();
  const response = await api(host, "/api/tasks", '\ufeff{"prompt": "Go"}\r\n', {}, { signal: hangUp.signal });
  let text = "";
  for await (const more of response.body.pipeThrough(new TextDecoderStream())) {
    text += more;
    if (text.endsWith("Found")) break;
  }
  hangUp.abort();
  expect(text).toBe("Looking 😀\n\nFound");
  await expect.poll(async () => (await api(host, "/metrics")).text()).toContain("pier_connections 1\n");

  hold.open();
  const session = await client.attach(response.headers.get("pier-session"));
  await session.settled();
  expect(lines(session).at(-1)).toBe("assistant: Found it.");
});

test("a task that fails says why, and does not end as a whole response", async () => {
  const { model, host } = await startSession();
  model.otherwise = () => [fail(401, "Bad key")];
  expect(await read(host, "/api/tasks", { prompt: "Go" })).toMatchObject({
    whole: false,
    text: expect.stringMatching(/\[run_failed\].*Bad key/),
  });
  const { text, whole } = await read(host, "/api/tasks", { prompt: "Go" }, NDJSON);
  const [settled, error] = text.trimEnd().split("\n").slice(-2).map(JSON.parse);
  expect([whole, settled.type, error.error.code]).toEqual([false, "agent_settled", "run_failed"]);
});

test("a task that is an extension's command fails when the command does", async () => {
  installExtension(`pi.registerCommand("boom", { handler(text) { if (text) throw new Error(text); } });`);
  const { host } = await startSession();
  expect(await read(host, "/api/tasks", { prompt: "/boom" })).toMatchObject({ whole: true, text: "" });
  expect(await read(host, "/api/tasks", { prompt: "/boom Bang" })).toMatchObject({
    whole: false,
    text: expect.stringContaining("Bang"),
  });
});

test("P4: a task with the same key runs once: at the same time, during its run, and after a restart", async () => {
  const { model, host, client } = await startSession();
  const hold = gate();
  model.reply(say("First"), hold, say(" and last."));
  const task = (headers) => read(host, "/api/tasks", { prompt: "Go" }, { "idempotency-key": "k", ...headers });
  const answers = [task(), task()];
  await hold.reached;
  answers.push(task({ "idempotency-key": '"k"' }));
  await expect.poll(async () => (await api(host, "/metrics")).text()).toContain("pier_connections 4\n");
  hold.open();
  await Promise.all(answers);
  await host.restart();
  answers.push(task());

  for (const answer of await Promise.all(answers))
    expect(answer).toMatchObject({ text: "First and last.\n", whole: true });
  const { text, headers } = await task(NDJSON);
  expect(
    text
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line).type),
  ).toEqual(["session", "message_end", "agent_settled"]);
  expect([headers["idempotent-replayed"], model.requests.length]).toEqual(["true", 1]);
  expect((await client.list()).sessions).toHaveLength(2);
  expect((await api(host, "/api/tasks", { prompt: "Other" }, { "idempotency-key": "k" })).status).toBe(409);
});

test("a prompt that waits its turn streams only its own run, or says why it never ran", async () => {
  const { model, host, session } = await startSession();
  const hold = gate();
  model.reply(say("Somebody else's"), hold, say(" reply"));
  await session.prompt("First");
  const queue = async (prompt) => {
    const answer = read(
      host,
      `/api/sessions/${session.id}/prompt`,
      { prompt, mode: "followUp" },
      { accept: "text/plain" },
    );
    const view = await until(session, ({ queue }) => queue.at(-1)?.preview === prompt);
    return { answer, id: view.queue.at(-1).id };
  };
  const [mine, removed] = [await queue("Mine"), await queue("Removed")];
  await session.removeQueued(removed.id);
  expect(await removed.answer).toMatchObject({ whole: false, text: expect.stringContaining("taken off the queue") });
  model.reply(say("For me"));
  model.reply(gate());
  await session.followUp("Endless");
  const last = await queue("Last");
  hold.open();
  expect(await mine.answer).toMatchObject({ whole: true, text: "For me\n" });
  await until(session, ({ queue }) => queue.length === 1);
  await session.abort();
  expect(await last.answer).toMatchObject({ whole: false, text: expect.stringContaining("paused (aborted)") });
});

test("/events has a task's records, and ends with an error when the session is deleted", async () => {
  const { host, client, session } = await startSession();
  const events = readRecords(await api(host, `/api/sessions/${session.id}/events`));
  const own = readRecords(await api(host, `/api/sessions/${session.id}/prompt`, { prompt: "A\u2028B" }, NDJSON));
  expect(await own.ended).toBe(true);
  await events.find("agent_settled");
  expect(events.records).toEqual(own.records);
  expect(own.records[0]).toMatchObject({ type: "session", id: session.id, cwd: host.workspace });

  await client.delete(session.id);
  expect(await events.ended).toBe(false);
  expect(events.records.at(-1).error.code).toBe("not_found");
});

test("P5: a consumer of events that falls far behind is cut with an error, after no gap", async () => {
  const { model, host, session } = await startSession();
  const [response] = await once(
    request(`${host.url}/api/sessions/${session.id}/events`, { headers: bearer(host) }).end(),
    "response",
  );
  model.reply(say(...Array.from({ length: 1500 }, (_, index) => `${index} ${"x".repeat(20_000)}`)));
  await ask(session, "Go");

  const chunks = [];
  response.on("data", (chunk) => chunks.push(chunk)).on("error", () => {});
  await new Promise((resolve) => response.on("close", resolve));
  const records = Buffer.concat(chunks).toString().trimEnd().split("\n").map(JSON.parse);
  const numbers = records.flatMap(({ assistantMessageEvent: event }) =>
    event?.delta ? Number.parseInt(event.delta, 10) : [],
  );
  expect(numbers).toEqual([...numbers.keys()]);
  expect([response.complete, numbers.length < 1500, records.at(-1).error.code]).toEqual([false, true, "too_slow"]);
});

test("metrics count what happened, and logs hold no token or prompt", async () => {
  const model = await scriptModel();
  const host = await spawnServer(["--log-level", "debug"]);
  model.reply(fail(401, "No"));
  await read(host, "/api/tasks", { prompt: "A secret prompt" });
  await api(host, `/api/tasks?token=${host.token}`, '{"prompt": A secret prompt}');
  await api(host, `/nothing?token=${host.token}`);
  const client = await host.connect();
  const session = await client.create();
  await ask(session, "A secret prompt");
  await client.attach(session.id);

  const metrics = await (await api(host, "/metrics")).text();
  const figures = ["connections 1", "sessions_loaded 2", "sessions_running 0", "runs_total 2", "resyncs_total 1"];
  for (const figure of figures) expect(metrics).toContain(`\npier_${figure}\n`);
  expect(metrics).toMatch(/^pier_store_write_seconds_count [1-9]/m);
  expect(metrics).toMatch(/^pier_event_loop_delay_seconds\{quantile="0.99"\} \d/m);

  const { stderr } = await host.stop();
  const logged = stderr.trimEnd().split("\n").map(JSON.parse);
  expect(logged.map(({ req }) => req?.path)).toContain("/api/tasks");
  expect([stderr.includes(host.token), stderr.includes("secret")]).toEqual([false, false]);
});
