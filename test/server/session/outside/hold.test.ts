import { expect, test } from "vitest";
import { holdSession, IDLE, marker } from "../../../support/holder.ts";
import { invite, startSession } from "../../../support/pier.ts";
import { greet } from "../../../support/raw.ts";
import { gate, say, textOfMessage } from "../../../support/services/model.ts";
import { assistant, fromJsonl, user } from "../../../support/session-files.ts";
import { watchTerminal } from "../../../support/terminals.ts";
import { ask, lines, liveText, until } from "../../../support/views.ts";

async function startHeld() {
  const world = await startSession();
  const terminal = await holdSession(world.client, undefined, world.host.workspace);
  await terminal.report([user("a", null), assistant("b", "a")]);
  return { ...world, terminal, session: await world.client.attach(terminal.session) };
}

const reply = (text) => [{ kind: "assistant", id: "reply", added: [{ block: 0, heading: { type: "text" }, text }] }];

test("P1, P2: a report that comes twice adds no text, and a restarted server shows none until it has it all", async () => {
  const { host, client, terminal, session } = await startHeld();
  await terminal.show({ run: "r" }, reply("One, "));
  for (const _ of [1, 2]) await terminal.report([], { number: 50, live: reply("two, ") });
  await terminal.report([], { number: 51, live: reply("three") });
  await until(session, (view) => liveText(view).endsWith("three"));
  expect(liveText((await (await host.connect()).attach(session.id)).view)).toBe("One, two, three");

  await host.restart();
  await terminal.report([], { number: 52, live: reply(", four") });
  await until(session, ({ confirmed, hold }) => confirmed && !hold.reachable);
  expect(session.view).toMatchObject({ run: null, live: [] });
  expect((await terminal.send("pollHold")).needsWhole).toBe(true);
  await terminal.report([], { number: 53, whole: true, status: { ...IDLE, run: "r" }, live: reply("One to four") });
  await until(session, (view) => liveText(view) === "One to four");
  expect((await client.list()).sessions[0]).toMatchObject({ heldOn: "laptop", running: true });
});

test("entries are stored once, lines that are no entries are skipped, and the export goes on from pi's leaf", async () => {
  const { client, terminal, session } = await startHeld();
  await terminal.report([assistant("b", "a"), { id: 7 }, "text", user("c", "b"), user("loop", "loop")], { leaf: "b" });
  await terminal.report([], { leaf: "b" });
  await until(session, ({ branch, head }) => branch > 0 && head === "b");
  const [, ...entries] = fromJsonl(await (await client.export(session.id)).text());
  expect(entries.map(({ parentId }) => parentId)).toEqual([null, "a", "b", null, "b"]);
  expect(entries.at(-1).customType).toBe("pier.leaf");
  expect(session.view.usage.cost).toBe(0.5);
});

test("P4: a takeover runs no prompt that the terminal was given, and keeps its late entries during a run", async () => {
  const { model, terminal, session } = await startHeld();
  const { id: given } = await session.followUp("given");
  await session.followUp("waiting");
  const { prompt } = await terminal.send("takePrompt", { id: given });
  await expect(session.removeQueued(given)).rejects.toMatchObject({ code: "busy" });

  await session.takeOver();
  expect(lines(session).slice(2)).toEqual(["notice: taken_over", "notice: not_rerun"]);
  // A request to hold that was delayed until now does not take the session back.
  await terminal.hold();
  const working = gate();
  model.reply(working, say("Done."));
  await session.resume();
  await working.reached;
  const late = [marker("m", "b", given, prompt.by), user("c", "m", "given"), assistant("d", "c", "late")];
  expect(await terminal.report(late, { leaf: "d" })).toEqual({ held: false });
  working.open();
  await session.settled();
  expect(model.context.map(textOfMessage)).toEqual(["a", "b", "waiting"]);
  expect(session.view).toMatchObject({ otherBranch: "d" });
  expect(lines(session).at(-1)).toBe("assistant: Done.");

  // The agent was loaded before that branch came.
  await session.navigate("d");
  await ask(session, "on");
  expect(model.context.map(textOfMessage)).toEqual(["a", "b", "given", "late", "on"]);
  expect(session.view.otherBranch).toBeUndefined();
});

test("a prompt that a guest queued before the hold waits until the holder allows that guest", async () => {
  const world = await startSession();
  const { model, client, session } = world;
  const guest = await invite(world, "driver");
  const working = gate();
  model.reply(working, say("Done."));
  await session.prompt("first");
  const { id } = await guest.session.followUp("the guest's");

  const terminal = await holdSession(client, session.id);
  expect(terminal.waitsFor).toBe("run");
  working.open();
  await session.settled();
  expect((await terminal.hold()).waitsFor).toBeNull();
  expect(await terminal.send("pollHold")).toMatchObject({ queue: [], paused: null });
  expect(await terminal.send("takePrompt", { id })).toEqual({ prompt: null });
  await terminal.show({ drivers: [guest.link.id] });
  expect((await terminal.send("takePrompt", { id })).prompt.text).toBe("the guest's");
  expect((await holdSession(client, session.id)).waitsFor).toBe("terminal");
});

test("P4: a command that is sent again after a restart reaches the terminal under the same id", async () => {
  const { host, terminal, session } = await startHeld();
  const renaming = session.rename("New name");
  const { id } = await terminal.nextRequest();
  await host.restart();
  expect(await terminal.nextRequest()).toMatchObject({ id, action: { type: "rename", name: "New name" } });
  await terminal.report([], { results: [{ id }] });
  await renaming;
});

test("a session that is deleted while it is held does not come back with the next report", async () => {
  const { client, terminal, session } = await startHeld();
  await client.delete(session.id);
  await expect(terminal.report([user("c", "b")])).rejects.toMatchObject({ code: "not_found" });
  await expect(holdSession(client, "../outside")).rejects.toMatchObject({ code: "invalid_request" });
});

test("a prompt's result waits for the terminal's run, and a late branch does not change it", async () => {
  const { model, host, terminal, session } = await startHeld();
  const resultOf = async (prompt) => {
    const url = `${host.url}/api/sessions/${session.id}/result?prompt=${prompt}`;
    return (await fetch(url, { headers: { authorization: `Bearer ${host.token}` } })).json();
  };
  const { id } = await session.prompt("there");
  const { prompt } = await terminal.send("takePrompt", { id });
  await terminal.report([marker("m", "b", id, prompt.by), user("c", "m")], { status: { ...IDLE, run: "r" } });
  expect(await resultOf(id)).toMatchObject({ status: "running" });
  await terminal.report([assistant("d", "c", "There.")], { status: IDLE });
  expect(await resultOf(id)).toMatchObject({ status: "done", text: "There." });

  await session.takeOver();
  const working = gate();
  model.reply(working, say("Here."));
  const here = await session.prompt("here");
  await working.reached;
  await terminal.report([user("e", "d"), assistant("f", "e", "Late.")]);
  expect(await resultOf(here.id)).toMatchObject({ status: "running" });
  working.open();
  await session.settled();
  expect(await resultOf(here.id)).toMatchObject({ status: "done", text: "Here." });
});

test("a shell that was open before the hold is out of everybody's reach until the hold ends", async () => {
  const world = await startSession();
  const { session } = world;
  const guest = await invite(world, "driver");
  const { id } = await session.terminals.open();
  const raw = await greet({ ...world.host, token: guest.token });
  const target = { session: session.id, terminal: id };

  const terminal = await holdSession(world.client, session.id);
  for (const [command, more] of [["closeTerminal"], ["resizeTerminal", { cols: 10, rows: 10 }]]) {
    expect((await raw.request(command, { ...target, ...more })).error.code).toBe("held");
  }
  await terminal.send("release");
  const viewer = await watchTerminal(guest.session, id);
  viewer.terminal.write("echo still $((6*7))\r");
  await viewer.shows("still 42");
  expect(session.view.archived).toBe(true);
});
