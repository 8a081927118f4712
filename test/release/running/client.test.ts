/** Today's server, driven by the client library of each release. */

import { describe, expect, test } from "vitest";
import { PIXEL, put } from "../../support/files.ts";
import { scriptModel } from "../../support/pier.ts";
import { connectWith, serveWith } from "../../support/release/builds.ts";
import { isInHistory, RELEASES, TODAY } from "../../support/release/releases.ts";
import { bash, gate, say } from "../../support/services/model.ts";
import { conversation, header, toJsonl } from "../../support/session-files.ts";
import { ask, lines, liveText, loadAll, nextDialog, textOf, until } from "../../support/views.ts";

const IMAGE = { mimeType: "image/png", data: PIXEL };

async function streamsAndQueues({ release, host, client, model }) {
  const session = await client.create({ name: "Streaming" });
  const [first, second] = [gate(), gate()];
  model.reply(say("Hé"), first, say("llo"), second);
  await session.prompt("Go");
  await until(session, (view) => liveText(view) === "Hé");
  const late = await (await connectWith(release, host, { name: "Late" })).attach(session.id);
  expect(liveText(late.view)).toBe("Hé");
  first.open();
  await until(late, (view) => liveText(view) === "Héllo");
  await expect.poll(() => session.presence.people.map(({ name }) => name).sort()).toEqual(["Late", "Owner"]);

  await expect(session.prompt("Too soon")).rejects.toMatchObject({ name: "PierError", code: "busy" });
  const kept = await session.followUp("Afterwards", { images: [IMAGE] });
  await session.removeQueued((await session.followUp("Withdrawn")).id);
  await session.steer("Meanwhile");
  expect(session.view.queue.map(({ mode, preview }) => [mode, preview])).toEqual([
    ["steer", "Meanwhile"],
    ["followUp", "Afterwards"],
  ]);
  expect(await session.readQueued(kept.id)).toMatchObject({ text: "Afterwards", images: [IMAGE] });
  second.open();
  await session.settled();
  expect(lines(session).slice(0, 5)).toEqual([
    "user: Go",
    "assistant: Héllo",
    "user: Meanwhile",
    "assistant: echo: Meanwhile",
    "user: Afterwards",
  ]);
  await expect.poll(() => late.view.items).toEqual(session.view.items);
}

async function approvesByLink({ release, client, model }) {
  const session = await client.create({ approvals: "ask" });
  const join = async (role) => {
    const { url, link } = await client.share(session.id, { role });
    const guest = await connectWith(release, { url });
    return { guest, link, session: await guest.attach(session.id) };
  };
  const [viewer, driver] = [await join("viewer"), await join("driver")];
  model.reply(bash("echo approved"));
  await session.prompt("Go");
  const dialog = await nextDialog(driver.session);
  expect(dialog).toMatchObject({ kind: "approval", title: "bash" });
  await expect(viewer.session.answer(dialog.id, { decision: "allow" })).rejects.toMatchObject({ code: "forbidden" });
  await driver.session.answer(dialog.id, { decision: "allow" });
  await session.settled();
  expect(lines(session)).toContain("tool: approved");

  await client.revoke(viewer.link.id);
  await until(viewer.guest, ({ status }) => status === "closed");
  expect(viewer.guest.error.code).toBe("unauthorized");
  expect(await client.links(session.id)).toEqual([driver.link]);
}

async function readsLargeValues({ client, model, host }) {
  const session = await client.create();
  const [command, reply] = [`: ${"x".repeat(80_000)}`, "A long line, with é and 😀.\n".repeat(10_000)];
  model.reply(bash(command));
  model.reply(say(reply));
  await ask(session, "Look", { images: [IMAGE] });
  const [prompt, call, , answer] = session.view.items;
  expect(await session.fetch(prompt.content[1].data)).toEqual(PIXEL);
  expect(JSON.parse(await session.fullText(call.content[0]))).toEqual({ command });
  expect(textOf(answer)).toBe(reply);

  put(host.workspace, "notes.txt", "In the workspace");
  expect(Buffer.from((await session.files.read("notes.txt")).data).toString()).toBe("In the workspace");
}

async function importsAndPages({ client, host }) {
  const messages = conversation(60);
  const imported = await client.import(toJsonl([header(), ...messages]), { cwd: host.workspace });
  const session = await client.attach(imported.session);
  expect(session.view.hasOlder).toBe(true);
  await loadAll(session);
  expect(session.view.items.map(({ id }) => id)).toEqual(messages.map(({ id }) => id));

  await session.edit(session.view.items.at(-2).id, "About a walrus");
  await session.settled();
  const edited = session.view.items.at(-2).id;
  const [alternatives] = await session.siblings([edited]);
  expect(alternatives.map(({ id }) => id)).toEqual([messages.at(-2).id, edited]);
  expect((await session.history(messages.at(-1).id)).at(-1).id).toBe(messages.at(-1).id);
  const { hits } = await client.search("walrus");
  expect(hits.map(({ item }) => item)).toEqual([session.view.head, edited]);

  const file = await (await client.export(session.id)).text();
  const before = lines(session).slice(-2);
  await client.delete(session.id);
  await expect.poll(() => session.error?.code).toBe("not_found");
  const back = await client.attach((await client.import(file)).session);
  expect(lines(back).slice(-2)).toEqual(before);
}

async function reconnectsAfterACrash({ client, model, host }) {
  const session = await client.create();
  model.reply(say("Lost"), gate());
  await session.prompt("Go");
  await until(session, (view) => liveText(view) === "Lost");
  await host.stop("SIGKILL");
  await until(client, ({ status }) => status !== "live");
  const renaming = session.rename("Named while away");
  await host.start();
  await renaming;
  expect(session.view).toMatchObject({ name: "Named while away", paused: "interrupted", live: [] });

  model.reply(say("Again"));
  await session.resume();
  await session.settled();
  expect(lines(session)).toEqual(["user: Go", "notice: interrupted", "assistant: Again"]);
}

describe.each(RELEASES)("the client library of $version", (release) => {
  // One server does for all the steps, since starting it takes longer than they do.
  test.skipIf(!isInHistory(release))("works with today's server", async () => {
    const model = await scriptModel();
    const host = await serveWith(TODAY);
    const world = { release, model, host, client: await connectWith(release, host) };
    await streamsAndQueues(world);
    await approvesByLink(world);
    await readsLargeValues(world);
    await importsAndPages(world);
    await reconnectsAfterACrash(world);
  });
});
