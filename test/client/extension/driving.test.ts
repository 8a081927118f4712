/** What people do through the server to a session that pi's real terminal holds. */

import { expect, test } from "vitest";
import { installExtension, PIXEL } from "../../support/files.ts";
import { startHeld } from "../../support/pi-terminal.ts";
import { connectTo, invite } from "../../support/pier.ts";
import { bash, gate, say, textOfMessage } from "../../support/services/model.ts";
import { ask, lines, liveText, nextDialog, until } from "../../support/views.ts";

test("prompts, steering, the queue, stopping, compacting, the name and the model all reach pi", async () => {
  const { model, client, session, terminal } = await startHeld();

  const working = gate();
  model.reply(say("Looking"), working, bash("echo looked"));
  await session.prompt("first", { images: [{ mimeType: "image/png", data: PIXEL }] });
  await until(session, (view) => liveText(view) === "Looking");
  expect((await client.list()).sessions).toMatchObject([{ running: true, preview: "first" }]);
  await expect(session.prompt("too soon")).rejects.toMatchObject({ code: "busy" });
  await session.followUp("later");
  await session.steer("sooner");
  await until(session, ({ queue }) => queue[0].handed);
  working.open();
  await session.settled();
  expect(lines(session)).toEqual([
    ...["user: first", "assistant: Looking", "tool: looked"],
    ...["user: sooner", "assistant: echo: sooner", "user: later", "assistant: echo: later"],
  ]);
  expect(session.view.items[0]).toMatchObject({ by: { name: "Olive" }, content: [{}, { type: "image" }] });

  // A stop keeps the waiting prompts, and puts none of them in the terminal's editor.
  const endless = gate();
  model.reply(say("On and on"), endless);
  terminal.type("typed here");
  await endless.reached;
  await until(session, ({ run }) => run);
  await session.steer("kept");
  await until(session, ({ queue }) => queue[0].handed);
  await session.abort();
  expect(session.view).toMatchObject({ run: null, paused: "aborted", queue: [{ preview: "kept", handed: false }] });
  expect(session.view.items.find(({ content }) => content[0]?.text === "typed here").by.name).toBe("Holder");
  await terminal.shows("Olive stopped the run.");
  expect(terminal.text()).not.toContain("kept");
  await session.resume();
  await session.settled();
  expect(lines(session).slice(-2)).toEqual(["user: kept", "assistant: echo: kept"]);

  expect((await client.models({ session: session.id })).map(({ id }) => id)).toEqual(["first", "second"]);
  await expect(session.setModel("third")).rejects.toMatchObject({ code: "unknown_model" });
  await session.setModel("own/second");
  await session.setThinkingLevel("high");
  await session.rename("Shared work");
  expect(session.view).toMatchObject({ name: "Shared work", model: { id: "second" }, thinkingLevel: "high" });
  await terminal.shows("Shared work");

  model.otherwise = () => say("A summary.");
  await session.compact();
  expect(session.view.items.at(-1)).toMatchObject({ kind: "summary", reason: "compaction" });

  const [first] = session.view.items;
  const refusals = await Promise.allSettled([
    ...[session.shell("ls"), session.edit(first.id, "again"), session.navigate(first.id), session.reload()],
    ...[session.files.list(), session.terminals.open({ cols: 80, rows: 24 }), session.setTrust(true)],
    session.prompt("read it", { files: [{ name: "a.txt", data: new Uint8Array(1) }] }),
  ]);
  for (const { reason } of refusals) expect(reason).toMatchObject({ code: "held", message: /take the session over/ });
});

test("a guest drives only once the holder has allowed it in the terminal", async () => {
  const world = await startHeld();
  const { session, terminal, model } = world;
  const { session: guest, link } = await invite(world, "driver", "Dana");
  for (const refused of [guest.prompt("early"), guest.compact(), guest.rename("Mine"), guest.resume()]) {
    await expect(refused).rejects.toMatchObject({ code: "forbidden" });
  }

  terminal.type("/pier allow");
  await terminal.shows(`Link ${link.id}`);
  expect(session.view.dialogs).toEqual([]);
  terminal.press("\r");
  await until(guest, ({ hold }) => hold.drivers.includes(link.id));
  await ask(guest, "allowed");
  await guest.rename("Dana's turn");
  await terminal.shows(/From Dana \(driver\), through Pier\s+allowed/);
  await ask(guest, "/pier off");
  expect(lines(guest).at(-1)).toBe("notice: run_failed");

  // A steer that the terminal has already taken does not run once consent is withdrawn.
  const working = gate();
  model.reply(working, bash("true"));
  await guest.prompt("work");
  await working.reached;
  const steer = await guest.steer("too late");
  await until(guest, ({ queue }) => queue.some(({ id, handed }) => id === steer.id && handed));
  terminal.type("/pier deny");
  await terminal.shows("only to view again");
  terminal.press("\r");
  await until(guest, ({ hold }) => hold.drivers.length === 0);
  working.open();
  await until(session, ({ run, queue }) => !run && !queue[0].handed);
  await session.removeQueued(steer.id);
  await expect(guest.prompt("late")).rejects.toThrow("/pier allow");
  expect(model.context.filter(({ role }) => role === "user").map(textOfMessage)).toEqual(["allowed", "work"]);

  terminal.type("/pier share driver Sam");
  await terminal.shows("can run any command on this machine");
  const sam = await (await connectTo(/http\S+token=\S+/.exec(terminal.text())[0])).attach(session.id);
  await until(sam, ({ hold }) => hold.drivers.length === 1);
  await ask(sam, "mine");
  await terminal.shows("From Sam (driver)");
});

test("another extension's dialogs show on both sides, and the first answer wins", async () => {
  const before = () =>
    installExtension(`
      pi.registerCommand("quiz", { description: "Asks", handler: async (_, { ui }) => {
        const answers = [await ui.confirm("Sure?", "Really"), await ui.select("Colour?", ["red", "blue"])];
        answers.push(await ui.input("Pet?"), await ui.editor("Story?", "Once"));
        await ui.custom((_tui, _theme, _keys, done) => ({ render: () => ["My own screen"], invalidate() {}, handleInput: done }));
        ui.notify("Heard " + answers.join());
      } });`);
  const { session, terminal, model, proxy } = await startHeld({ before });
  const asked = async (title) => {
    await terminal.shows(title);
    return (await until(session, ({ dialogs }) => dialogs[0]?.title === title)).dialogs[0].id;
  };
  expect(await session.commands()).toContainEqual({ name: "quiz", description: "Asks", source: "extension" });

  await session.prompt("/quiz");
  await session.answer(await asked("Sure?"), { confirmed: true });
  const colour = await asked("Colour?");
  await expect(session.answer(colour, { value: "green" })).rejects.toMatchObject({ code: "invalid_request" });
  terminal.press("\r");
  const pet = await asked("Pet?");
  await expect(session.answer(colour, { value: "blue" })).rejects.toMatchObject({ code: "already_answered" });
  await session.answer(pet, { value: "cat" });
  await session.answer(await asked("Story?"), { value: "The end" });
  await until(session, ({ hold }) => hold.customScreen);
  terminal.press("x");
  await terminal.shows("Heard true,red,cat,The end");
  await expect.poll(() => session.notifications.at(-1)?.text).toBe("Heard true,red,cat,The end");
  await terminal.hides("Once");

  await session.setApprovals("ask");
  model.reply(bash("echo no"));
  await session.prompt("first");
  await session.answer((await nextDialog(session)).id, { decision: "deny", reason: "Not now." });
  await session.settled();
  expect(textOfMessage(model.context.at(-1))).toBe("The user denied this call, and it did not run. Not now.");

  // With the server away, the terminal asks alone, even after it has loaded its extensions anew.
  proxy.goOffline();
  terminal.type("/reload");
  await terminal.shows("Reloaded");
  model.reply(bash("echo alone"));
  terminal.type("second");
  await terminal.shows("Allow bash?");
  terminal.press("\x1b[B");
  await terminal.shows(/→ Always allow/);
  terminal.press("\r");
  await terminal.shows("echo: alone");
  proxy.heal();
  await until(session, (view) => lines({ view }).at(-1) === "assistant: echo: alone");
  await until(session, ({ allowedTools }) => allowedTools.includes("bash"));

  await session.takeOver();
  await terminal.shows("taken over");
  const connections = proxy.connections;
  terminal.type("/reload");
  await expect.poll(() => proxy.connections).toBeGreaterThan(connections);
  await terminal.hides("Reloading");
  terminal.type("still apart");
  await until(session, ({ otherBranch }) => otherBranch);
  expect(session.view.hold).toBeUndefined();
});
