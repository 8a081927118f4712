import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { isRunning } from "../../support/command.ts";
import { installExtension } from "../../support/files.ts";
import { bash, gate, say, textOfMessage } from "../../support/model.ts";
import { startSession } from "../../support/pier.ts";
import { ask, lines, liveText, until } from "../../support/views.ts";

/** A session whose first reply waits at `hold`, and then plays `rest`. */
async function startHeld(...rest) {
  const world = await startSession();
  const hold = gate();
  world.model.reply(say("Working"), hold, ...rest);
  await world.session.prompt("first");
  await until(world.session, (view) => liveText(view) === "Working");
  return { ...world, hold };
}

const previews = (session) => session.view.queue.map((entry) => entry.preview);

test("a steer joins the run after its tools, and follow-ups run afterwards in order", async () => {
  const { session, hold } = await startHeld(bash("echo tool"));
  await session.followUp("later");
  await session.followUp("last");
  await session.steer("turn left");
  expect(previews(session)).toEqual(["turn left", "later", "last"]);

  const { run } = session.view;
  const steered = until(session, (view) => view.items.length >= 4);
  hold.open();
  expect((await steered).run).toBe(run);
  await session.settled();
  expect(lines(session)).toEqual([
    "user: first",
    "assistant: Working",
    "tool: tool",
    "user: turn left",
    "assistant: echo: turn left",
    "user: later",
    "assistant: echo: later",
    "user: last",
    "assistant: echo: last",
  ]);
});

test("steer and followUp start a run when the agent is idle", async () => {
  const { session } = await startSession();
  await session.steer("one");
  await session.settled();
  await session.followUp("two");
  await session.settled();
  expect(lines(session)).toEqual(["user: one", "assistant: echo: one", "user: two", "assistant: echo: two"]);
});

test("a prompt is in the queue or in the transcript, never in both or neither", async () => {
  const { session, hold } = await startHeld();
  const { id } = await session.followUp("next");
  const places = new Set();
  session.subscribe(() => {
    const { queue, items } = session.view;
    places.add(queue.filter((entry) => entry.id === id).length + items.filter((item) => item.replaces === id).length);
  });
  hold.open();
  await session.settled();
  expect([...places]).toEqual([1]);
});

test("a queued prompt can be removed, even one with the same text as another", async () => {
  const { session, hold } = await startHeld();
  const kept = await session.followUp("twin");
  const removed = await session.followUp("twin");
  await session.removeQueued(removed.id);
  await expect(session.removeQueued(removed.id)).rejects.toMatchObject({ code: "not_found" });

  hold.open();
  await session.settled();
  expect(session.view.items.filter((item) => item.kind === "user").slice(1)).toMatchObject([{ replaces: kept.id }]);
});

test("abort keeps the text so far and pauses the queue until resume", async () => {
  const { session } = await startHeld();
  await session.steer("steered");
  await session.followUp("waiting");
  await session.abort();
  expect(session.view).toMatchObject({ phase: "idle", paused: "aborted", live: [] });
  expect(session.view.items.at(-2)).toMatchObject({ stopReason: "aborted", content: [{ text: "Working" }] });
  expect(previews(session)).toEqual(["steered", "waiting"]);

  await session.resume();
  await session.settled();
  expect(lines(session).slice(2)).toEqual([
    "notice: aborted",
    "user: steered",
    "assistant: echo: steered",
    "user: waiting",
    "assistant: echo: waiting",
  ]);
});

test("a new prompt after an abort runs first, and lifts the pause", async () => {
  const { session } = await startHeld();
  await session.followUp("waiting");
  await session.abort();
  await ask(session, "instead");
  expect(lines(session).filter((line) => line.startsWith("user"))).toEqual([
    "user: first",
    "user: instead",
    "user: waiting",
  ]);
});

test("abort ends a running tool's process", async () => {
  const { model, host, session } = await startSession();
  model.reply(bash("echo $$; sleep 600; touch late"));
  await session.prompt("Go");
  const view = await until(session, (shown) => /^\d+\n/.test(liveText(shown)));
  await session.abort();

  await expect.poll(() => isRunning(Number(liveText(view)))).toBe(false);
  expect(existsSync(join(host.workspace, "late"))).toBe(false);
  expect(session.view.items.find((item) => item.kind === "tool")).toMatchObject({ failed: true });
});

test("an abort sent right behind its prompt is not lost", async () => {
  const { model, session } = await startSession();
  model.reply(gate());
  await Promise.all([session.prompt("Go"), session.abort()]);
  expect(session.view).toMatchObject({ phase: "idle", paused: "aborted" });
});

test("a prompt that an extension handles leaves the queue, and the next one runs", async () => {
  installExtension(`
    pi.registerCommand("note", { handler: async (text) => pi.sendMessage({ customType: "note", content: text, display: true }) });
    pi.on("input", (event) => (event.text === "swallow" ? { action: "handled" } : undefined));`);
  const { session, hold } = await startHeld();
  for (const text of ["/note remember", "swallow", "real"]) await session.followUp(text);
  hold.open();
  await session.settled();
  expect(lines(session).slice(2)).toEqual([
    "notice: command",
    "custom: remember",
    "user: real",
    "assistant: echo: real",
  ]);
  expect(session.view.queue).toEqual([]);
});

test("a run that an extension starts is shown and can be stopped", async () => {
  installExtension(`globalThis.nudge = () => pi.sendUserMessage("from the extension");`);
  const { model, session } = await startSession();
  await ask(session, "wake up");
  model.reply(say("Unasked"), gate());
  globalThis.nudge();
  expect((await until(session, (view) => liveText(view) === "Unasked")).phase).toBe("running");
  expect(textOfMessage(model.context.at(-1))).toBe("from the extension");

  await session.abort();
  expect(session.view.phase).toBe("idle");
});
