import { describe, expect, test } from "vitest";
import { TIMING } from "../../../../protocol/limits.ts";
import { callback } from "../../../support/callback.ts";
import { installExtension, put } from "../../../support/files.ts";
import { startSession } from "../../../support/pier.ts";
import { editingSocket, greet } from "../../../support/raw.ts";
import { call, gate, say, think } from "../../../support/services/model.ts";
import { ask, lines, liveText, until } from "../../../support/views.ts";
import { shorten } from "../../../support/workers.ts";

const THINKING = ["Let ", "me ", "思考", "."];
// The emoji is split between two deltas, in the middle of its surrogate pair.
const TEXT = ["\ufeffRunning ", "it \ud83d", "\ude00 ", "now."];
const COMMAND = "for word in one two three; do echo $word; until [ -e $word ]; do sleep 0.01; done; done";

const EVENTS = `agent_start turn_start message_start message_update message_end tool_execution_start
  tool_execution_update tool_execution_end turn_end agent_end`.split(/\s+/);

/** Has pi wait for `visit` at each of its events. */
async function visitEveryEvent(visit) {
  installExtension(`for (const name of ${JSON.stringify(EVENTS)}) pi.on(name, ${await callback(visit)});`);
}

describe("P1: a viewer who attaches at any event boundary shows what one who never left shows", () => {
  test.each([
    ["paced", (deltas) => deltas.flatMap((delta) => [delta, () => new Promise(setImmediate)])],
    ["in one burst", (deltas) => deltas],
  ])("%s", async (_, pace) => {
    await visitEveryEvent((event) => visit(event));
    const { model, host, session } = await startSession();
    model.reply(pace([...think(...THINKING), ...say(...TEXT), ...call("bash", { command: COMMAND }, 4)]));
    model.reply(pace(say("All ", "done.")));

    const viewers = [];
    const seen = { events: new Set(), live: new Set() };
    const failures = [];
    const streamed = new Map();

    const compare = async (event) => {
      const update = event.assistantMessageEvent;
      if (event.type === "message_start") streamed.clear();
      if (update?.delta) streamed.set(update.contentIndex, (streamed.get(update.contentIndex) ?? "") + update.delta);

      const newcomer = await (await host.connect()).attach(session.id);
      viewers.push(newcomer);
      // pi is held, so every viewer comes to rest on the same view.
      await expect.poll(() => viewers.map(({ view }) => view)).toSatisfy((views) => views.every(same(session.view)));

      for (const item of newcomer.view.live) {
        for (const [index, block] of item.content.entries()) {
          if (block.text) seen.live.add(`${item.kind} ${block.type}`);
          if (item.kind === "assistant") expect((streamed.get(index) ?? "").startsWith(block.text)).toBe(true);
        }
      }
      seen.events.add(event.type);
      const word = event.partialResult?.content[0]?.text.trim().split("\n").at(-1);
      if (word) put(host.workspace, word, "");
    };
    const visit = (event) => compare(event).catch((error) => void failures.push(error));

    await ask(session, "Go");
    await Promise.all(viewers.map((viewer) => until(viewer, (view) => view.revision === session.view.revision)));

    expect(failures).toEqual([]);
    expect(lines(session)).toEqual([
      "user: Go",
      "assistant: Running it 😀 now.",
      "tool: one\ntwo\nthree",
      "assistant: All done.",
    ]);
    for (const viewer of viewers) expect(viewer.view).toEqual(session.view);
    expect([...seen.events].sort()).toEqual(EVENTS.toSorted());
    expect([...seen.live].sort()).toEqual(["assistant text", "assistant thinking", "assistant toolCall", "tool text"]);
  });

  test("a crowd that arrives while a burst is being delivered", async () => {
    const { model, host, session } = await startSession();
    const words = Array.from({ length: 3000 }, (_, index) => `${index} `);
    const [start, end] = [gate(), gate()];
    model.reply(say("go "), start, say(...words), end);
    const clients = await Promise.all(Array.from({ length: 20 }, () => host.connect()));
    await session.prompt("Count");
    await start.reached;

    start.open();
    const viewers = [];
    for (const client of clients) viewers.push(await client.attach(session.id));
    for (const viewer of [session, ...viewers])
      await until(viewer, (view) => liveText(view) === `go ${words.join("")}`);
    for (const viewer of viewers) expect(viewer.view).toEqual(session.view);
    end.open();
  });
});

function same(expected) {
  return (view) => JSON.stringify(view) === JSON.stringify(expected);
}

describe("P2: progress is disposable", () => {
  const isProgress = (message) => message.type === "append" || message.type === "tail";
  const words = Array.from({ length: 40 }, (_, index) => `${index} `);

  function everyOther(edit) {
    let count = 0;
    return (message) => (isProgress(message) && count++ % 2 === 0 ? edit(message) : [message]);
  }

  function swapping() {
    let held = [];
    return (message) => {
      const earlier = held;
      held = isProgress(message) && earlier.length === 0 ? [message] : [];
      return held.length > 0 ? [] : [message, ...earlier];
    };
  }

  test.each([
    ["all dropped", () => (message) => (isProgress(message) ? [] : [message])],
    ["half dropped", () => everyOther(() => [])],
    ["repeated", () => everyOther((message) => [message, message])],
    ["reordered", swapping],
  ])("%s", async (_, makeEdit) => {
    const { model, host, session } = await startSession();
    const shown = (count) => () => until(session, (view) => liveText(view) === words.slice(0, count).join(""));
    model.reply(words.map((word, index) => [say(word), shown(index + 1)]));
    const viewer = await (await host.connect({ WebSocket: editingSocket(makeEdit()) })).attach(session.id);
    const texts = [];
    viewer.subscribe(() => texts.push(liveText(viewer.view)));

    await ask(session, "Count");
    await until(viewer, (view) => view.revision === session.view.revision);
    expect(viewer.view).toEqual(session.view);
    expect(texts.filter((text) => !words.join("").startsWith(text))).toEqual([]);
  });

  test("a heartbeat reveals that the last frame was lost", async () => {
    shorten({ heartbeatMs: 1000 }, TIMING);
    const { model, host, session } = await startSession();
    const [first, last] = [gate(), gate()];
    model.reply(say("kept "), first, say("lost"), last);
    const edit = (message) => (message.text === "lost" ? [] : [message]);
    const viewer = await (await host.connect({ WebSocket: editingSocket(edit) })).attach(session.id);
    await session.prompt("Go");
    await until(viewer, (view) => liveText(view) === "kept ");

    first.open();
    expect((await until(viewer, (view) => liveText(view) === "kept lost")).phase).toBe("running");
    last.open();
  });

  test("it is drawn on the view and never reaches the snapshot", async () => {
    const { model, session } = await startSession();
    const [first, last] = [gate(), gate()];
    model.reply(say("one "), first, say("two"), last);
    await session.prompt("Go");
    await until(session, (view) => liveText(view) === "one ");
    const before = structuredClone(session.snapshot);

    first.open();
    await until(session, (view) => liveText(view) === "one two");
    expect(session.snapshot).toEqual(before);
    last.open();
  });
});

test("one connection watches several sessions, and detaching one leaves the others", async () => {
  const { host, client, session } = await startSession();
  const other = await client.create();
  const raw = await greet(host);
  await raw.request("attach", { session: session.id });
  await raw.request("attach", { session: other.id });
  await raw.request("detach", { session: session.id });
  raw.messages.length = 0;

  await Promise.all([ask(session, "first"), ask(other, "second")]);
  await raw.find((message) => message.snapshot?.revision === other.view.revision && message.snapshot.head);
  expect(new Set(raw.messages.map((message) => message.snapshot?.session ?? message.session))).toEqual(
    new Set([other.id]),
  );
  expect(lines(session)).toEqual(["user: first", "assistant: echo: first"]);
  expect(lines(other)).toEqual(["user: second", "assistant: echo: second"]);
});

test("a run goes on with nobody attached", async () => {
  const { model, host, client, session } = await startSession();
  const hold = gate();
  model.reply(hold, say("Alone."));
  await session.prompt("Go");
  client.close();
  hold.open();

  const returning = await (await host.connect()).attach(session.id);
  await returning.settled();
  expect(lines(returning)).toEqual(["user: Go", "assistant: Alone."]);
});
