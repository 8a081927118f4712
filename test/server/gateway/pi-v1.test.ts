import { expect, test } from "vitest";
import { CLOSE_CODES } from "../../../protocol/index.ts";
import { connectPiClient } from "../../support/dialects.ts";
import { PIXEL, putInPi } from "../../support/files.ts";
import { invite, startSession } from "../../support/pier.ts";
import { openSocket } from "../../support/raw.ts";
import { bash, call, gate, say, think } from "../../support/services/model.ts";
import { entry, header, toJsonl } from "../../support/session-files.ts";
import { ask } from "../../support/views.ts";

const textOf = ({ content }) => content.map((part) => part.text ?? "").join("");
const linesOf = ({ transcript }) =>
  transcript.map((item) => `${item.role} ${item.status ?? ""}: ${textOf(item).trim()}`);
const progressOf = (events) => events.records.flatMap(({ progress }) => progress ?? []);

test("PiClient has all nine commands", async () => {
  const { model, host } = await startSession();
  const thinker = {
    baseUrl: model.url,
    api: "openai-completions",
    apiKey: "x",
    models: [{ id: "thinker", reasoning: true }],
  };
  putInPi("models.json", { providers: { other: thinker } });
  const { client, events } = await connectPiClient(host);
  expect(client.snapshot.models.map(({ id }) => id).sort()).toEqual(["scripted", "thinker"]);

  const session = await client.createSession({ name: "Old client" });
  expect((await client.listSessions())[0]).toMatchObject({ id: session.id, sessionName: "Old client" });
  await events.find(({ snapshot }) => snapshot?.sessions?.length === 2);
  expect((await session.setModel({ provider: "other", id: "thinker" })).model.id).toBe("thinker");
  expect((await session.setThinking("high")).thinkingLevel).toBe("high");

  const hold = gate();
  model.reply(say("Endless"), hold);
  const prompting = session.prompt("Go");
  await hold.reached;
  await expect(session.prompt("Again")).rejects.toMatchObject({ code: "busy" });
  expect((await session.steer("Turn")).queuedSteer.map(textOf)).toEqual(["Turn"]);
  await expect.poll(() => JSON.stringify(events.records)).toContain("Endless");
  expect((await session.abort()).phase).toBe("idle");
  expect(linesOf(await prompting)).toEqual(["user : Go", "assistant aborted: Endless"]);

  await session.detach();
  expect((await client.attachSession(session.id)).snapshot).toMatchObject({ attached: true, queuedSteerCount: 1 });
  await expect(client.attachSession("none")).rejects.toMatchObject({ code: "not_found" });
});

test("P1: a snapshot and the progress after it make the whole text, and each item finishes under its own id", async () => {
  const { model, host, session } = await startSession();
  const [first, second] = [gate(), gate()];
  model.reply(
    think("Hm"),
    say("One"),
    first,
    say(" two"),
    second,
    say(" three"),
    call("bash", { command: "echo out" }, 3),
  );
  await session.prompt("Go");
  await expect.poll(() => session.view.live[0]?.content[1]?.text).toBe("One");
  const { client, events } = await connectPiClient(host);
  const attached = await client.attachSession(session.id);
  const streaming = attached.snapshot.transcript.at(-1);
  expect(streaming).toMatchObject({ status: "streaming", content: [{ thinking: "Hm" }, { text: "One" }] });

  first.open();
  const { progress } = await events.find("session_progress");
  expect(progress).toEqual({
    type: "assistant_delta",
    messageId: streaming.id,
    contentIndex: 1,
    kind: "text",
    delta: " two",
  });
  second.open();
  await events.find(({ snapshot }) => snapshot?.phase === "idle");
  const finished = progressOf(events).flatMap(({ type, item }) => (type === "item_finished" ? item : []));
  expect(finished).toEqual(attached.snapshot.transcript.slice(1));
  expect(finished.slice(0, 2)).toMatchObject([{ id: streaming.id }, { role: "tool", input: { command: "echo out" } }]);
  expect(linesOf(attached.snapshot)[1]).toBe("assistant complete: One two three");
});

test("long texts and images are whole, odd items are degraded, and tool input is bounded", async () => {
  const { model, host, client: pier, session } = await startSession();
  const odd = [
    { role: "assistant", content: [], stopReason: "new", usage: { input: -1.5 } },
    {
      role: "assistant",
      content: [{ type: "toolCall", arguments: { huge: 1e300 } }],
      stopReason: "error",
      errorMessage: "",
    },
    { role: "toolResult", content: [{ type: "thinking", thinking: "?" }] },
    { role: "bashExecution", command: "ls" },
  ].map((message, index) => entry("message", `e${index}`, index ? `e${index - 1}` : null, { message }));
  const imported = await pier.import(toJsonl([header(), ...odd]));
  const { client } = await connectPiClient(host);
  const { snapshot } = await client.attachSession(imported.session);
  expect(snapshot.transcript.map(({ status }) => status)).toEqual(["complete", "error", "complete"]);

  const attached = await client.attachSession(session.id);
  model.reply(say("x".repeat(200_000)), call("bash", { command: "true", list: Array(40).fill(1) }));
  await ask(session, "Go", { images: [{ mimeType: "image/png", data: PIXEL }] });
  await expect.poll(() => attached.snapshot.transcript.length).toBe(4);
  const [prompt, reply] = attached.snapshot.transcript;
  expect([prompt.content[1].data, textOf(reply).length, typeof reply.content[1].input]).toEqual([
    Buffer.from(PIXEL).toString("base64"),
    200_000,
    "string",
  ]);

  model.reply(Array.from({ length: 13 }, () => call("bash", { command: "true", list: Array(10).fill(1) })));
  // Read once, afterwards. pi's client takes long over each value of each snapshot.
  await attached.detach();
  await ask(session, "Many");
  const { transcript } = (await client.attachSession(session.id)).snapshot;
  expect(transcript.filter(({ role }) => role === "tool")).toHaveLength(11);
});

test("a prompt is answered after a detach, and a deleted session is removed", async () => {
  const { model, host, client: pier, session } = await startSession();
  const { client, events } = await connectPiClient(host);
  const attached = await client.attachSession(session.id);
  const hold = gate();
  model.reply(hold, bash("true"));
  const prompting = attached.prompt("Go");
  await hold.reached;
  await attached.detach();
  const count = events.records.length;
  hold.open();
  expect(await prompting).toMatchObject({ attached: false, phase: "idle" });
  expect(events.records.slice(count).filter(({ type }) => type !== "server_snapshot")).toEqual([]);

  await client.attachSession(session.id);
  await pier.delete(session.id);
  expect(await events.find("session_removed")).toMatchObject({ sessionId: session.id });
});

test("a viewer's link sees one session, and changes nothing", async () => {
  const world = await startSession();
  const other = await world.client.create();
  const { client } = await connectPiClient({ ...world.host, token: (await invite(world, "viewer")).token });
  expect([client.snapshot.sessions.length, (await client.listSessions()).length]).toEqual([1, 1]);
  const session = await client.attachSession(world.session.id);
  for (const attempt of [
    () => session.prompt("Go"),
    () => session.abort(),
    () => client.createSession(),
    () => client.attachSession(other.id),
  ]) {
    await expect(attempt()).rejects.toMatchObject({ code: "invalid_request" });
  }
});

test("a wrong endpoint, version or order is refused in version 1's own terms", async () => {
  const { host, session } = await startSession();
  await expect(connectPiClient(host, "/ws")).rejects.toMatchObject({
    code: "version",
    message: expect.stringContaining("/ws/pi-v1"),
  });

  const request = { type: "request", id: "1", request: { command: "abort", sessionId: session.id } };
  for (const [message, code] of [
    [{ type: "hello", version: 2 }, "version"],
    [request, "invalid_request"],
    [{ type: "hello", version: 1, more: 1 }, "invalid_request"],
  ]) {
    const raw = await openSocket(host, "/ws/pi-v1");
    raw.send(message);
    expect(await raw.closed).not.toBe(CLOSE_CODES.internal);
    expect(raw.messages).toMatchObject([{ type: "hello_error", error: { code } }]);
  }
  const raw = await openSocket(host, "/ws/pi-v1");
  for (const message of [{ type: "hello", version: 1 }, request]) raw.send(message);
  expect((await raw.find(({ id }) => id === "1")).error.code).toBe("invalid_request");
});
