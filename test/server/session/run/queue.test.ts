import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { callback } from "../../../support/callback.ts";
import { isRunning } from "../../../support/command.ts";
import { installExtension, PIXEL } from "../../../support/files.ts";
import { startSession } from "../../../support/pier.ts";
import { bash, gate, say, textOfMessage } from "../../../support/services/model.ts";
import { ask, lines, liveText, nextDialog, until } from "../../../support/views.ts";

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

test("an edited prompt keeps its place, its mode, its images and the pause, across a restart too", async () => {
  const { host, session } = await startHeld();
  const images = [{ mimeType: "image/png", data: PIXEL }];
  const [first, steer] = [await session.followUp("one", { images }), await session.steer("steer")];
  await session.followUp("two");
  await session.abort();
  await session.editQueued(first.id, "one, edited");
  await session.editQueued(steer.id, "steer, edited");
  await expect(session.editQueued(steer.id, " ")).rejects.toMatchObject({ code: "invalid_request" });
  const queue = [
    { id: steer.id, mode: "steer", preview: "steer, edited" },
    { id: first.id, mode: "followUp", preview: "one, edited", images: 1 },
    { preview: "two" },
  ];
  expect(session.view).toMatchObject({ run: null, paused: "aborted", queue });

  await host.restart();
  const reader = await (await host.connect()).attach(session.id);
  expect(reader.view.queue).toMatchObject(queue);
  await reader.resume();
  await reader.settled();
  const prompts = reader.view.items.filter(({ kind }) => kind === "user");
  expect(prompts[2].content).toMatchObject([{ text: "one, edited" }, { type: "image" }]);
  await expect(reader.editQueued(first.id, "Too late")).rejects.toMatchObject({ code: "not_found" });
});

test("a steer whose run was stopped stays out of the next prompt's run, and waits as a follow-up", async () => {
  const { model, host, session } = await startHeld();
  await session.followUp("waiting");
  for (const text of ["steer one", "steer two"]) await session.steer(text);
  await session.abort();

  const hold = gate();
  model.reply(bash("echo tool"));
  model.reply(hold);
  await session.prompt("another");
  await hold.reached;
  expect(model.context.map(textOfMessage).slice(-3)).toEqual(["another", "", "tool\n"]);
  const waiting = ["steer one", "steer two", "waiting"].map((preview) => ({ preview, mode: "followUp" }));
  await expect.poll(() => session.view.queue).toMatchObject(waiting);

  await host.restart();
  const reader = await (await host.connect()).attach(session.id);
  expect(reader.view.queue).toMatchObject(waiting);
  model.reply(say("done"));
  await reader.resume();
  await reader.settled();
  expect(lines(reader).slice(-7)).toEqual([
    "assistant: done",
    ...waiting.flatMap(({ preview }) => [`user: ${preview}`, `assistant: echo: ${preview}`]),
  ]);
});

test("a steer that its run could not take does not join the run of the prompt before it", async () => {
  installExtension(`pi.registerCommand("hold", { handler: (_, ctx) => ctx.ui.confirm("Go on?", "") });`);
  const { model, session } = await startSession();
  await session.prompt("/hold");
  const dialog = await nextDialog(session);
  for (const text of ["one", "two"]) await session.steer(text);
  model.reply(bash("echo tool"));
  await session.answer(dialog.id, { confirmed: true });
  await session.settled();
  expect(lines(session).slice(-3)).toEqual(["assistant: echo: tool", "user: two", "assistant: echo: two"]);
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
  const nudge = gate();
  const send = `() => pi.sendUserMessage("from the extension")`;
  installExtension(`pi.on("session_start", () => void ${await callback(nudge)}().then(${send}));`);
  const { model, session } = await startSession();
  await ask(session, "wake up");
  model.reply(say("Unasked"), gate());
  nudge.open();
  expect((await until(session, (view) => liveText(view) === "Unasked")).phase).toBe("running");
  expect(textOfMessage(model.context.at(-1))).toBe("from the extension");

  await session.abort();
  expect(session.view.phase).toBe("idle");
});
