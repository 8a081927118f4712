import { describe, expect, test } from "vitest";
import { LIMITS } from "../../../../protocol/index.ts";
import { installExtension, PIXEL, putInPi } from "../../../support/files.ts";
import { startSession } from "../../../support/pier.ts";
import { gate, say, textOfMessage } from "../../../support/services/model.ts";
import { conversation, fromJsonl, header, toJsonl } from "../../../support/session-files.ts";
import { SOAKING } from "../../../support/soak.ts";
import { ask, lines, textOf, until } from "../../../support/views.ts";

const prompts = (session) => session.view.items.filter(({ kind }) => kind === "user").map(textOf);

async function startTalk(...texts) {
  const world = await startSession();
  for (const text of texts) await ask(world.session, text);
  return { ...world, ids: world.session.view.items.map(({ id }) => id) };
}

describe("branches", () => {
  test("edit-and-resend makes one, which every viewer follows, and either can be chosen again", async () => {
    const { model, host, session, ids } = await startTalk("One", "Two", "Three");
    const other = await (await host.connect()).attach(session.id);
    await session.edit(ids[2], "Deux");
    await session.settled();
    await until(other, ({ head }) => head === session.view.head);
    expect([prompts(session), prompts(other)]).toEqual([
      ["One", "Deux"],
      ["One", "Deux"],
    ]);
    expect(model.context.map(textOfMessage)).toEqual(["One", "echo: One", "Deux"]);

    const [group, ...rest] = await session.siblings(session.view.items.map(({ id }) => id));
    expect([group.map(({ preview }) => preview), rest]).toEqual([["Two", "Deux"], []]);
    await session.navigate(group[0].id, { tip: true });
    expect(prompts(session)).toEqual(["One", "Two", "Three"]);
    await expect(session.edit(ids[1], "No")).rejects.toMatchObject({ code: "invalid_request" });
  });

  test("the first prompt can be edited, and keeps its images unless others are given", async () => {
    const { session } = await startSession();
    await ask(session, "Look", { images: [{ mimeType: "image/png", data: PIXEL }] });
    const edit = async (options) => {
      await session.edit(session.view.items[0].id, "Look again", options);
      await session.settled();
      return session.view.items[0].content.map(({ type }) => type);
    };
    expect([await edit(), await edit({ images: [] })]).toEqual([["text", "image"], ["text"]]);
    expect(await session.siblings([session.view.items[0].id])).toMatchObject([{ length: 3 }]);
  });

  test("a move outlasts a restart, and is where pi goes on from in an export", async () => {
    const { model, host, client, session, ids } = await startTalk("One", "Two");
    await session.navigate(ids[2]);
    expect(session.view.head).toBe(ids[2]);
    await session.navigate(ids[1]);
    expect(fromJsonl(await (await client.export(session.id)).text()).at(-1).parentId).toBe(ids[1]);
    await host.restart();
    await ask(session, "Other");
    expect(model.context.map(textOfMessage)).toEqual(["One", "echo: One", "Other"]);
  });

  test("a move can summarise the branch that it leaves, and an extension can forbid it", async () => {
    installExtension(`pi.on("session_before_tree", ({ preparation }) => ({ cancel: !preparation.userWantsSummary }));`);
    const { model, session, ids } = await startTalk("One", "Two");
    await session.navigate(ids[1]);
    expect(lines(session).at(-1)).toBe("notice: navigation_failed");
    model.reply(say("We tried Two."));
    await session.navigate(ids[1], { summarize: true });
    expect(lines(session)).toEqual([
      "user: One",
      "assistant: echo: One",
      expect.stringMatching(/^summary.*We tried Two/s),
    ]);
  });

  test("a fork has one branch up to any item, with its large values, and outlives its source", async () => {
    const { model, client, session } = await startTalk("One");
    model.reply(say("long ".repeat(20_000)));
    for (const text of ["Two", "Three"]) await ask(session, text);
    await session.rename("Source");
    const { items } = session.view;
    const fork = await client.fork(session.id, { item: items[3].id, key: "k" });
    expect((await client.fork(session.id, { item: items[3].id, key: "k" })).id).toBe(fork.id);
    expect(prompts(await client.fork(session.id, { item: items[2].id, before: true }))).toEqual(["One"]);
    await expect(client.fork(session.id, { item: "none" })).rejects.toMatchObject({ code: "not_found" });

    await client.delete(session.id);
    await ask(fork, "On");
    expect([fork.view.name, prompts(fork)]).toEqual(["Source (fork)", ["One", "Two", "On"]]);
    expect(textOf((await fork.history(items[3].id)).at(-1))).toHaveLength(100_000);
    expect(model.context).toHaveLength(5);
  });
});

describe("manual compaction", () => {
  test("shows as a phase, takes instructions, and lets a prompt wait for it", async () => {
    putInPi("settings.json", { compaction: { keepRecentTokens: 1 } });
    const { model, session } = await startTalk("One", "Two");
    const hold = gate();
    model.otherwise = () => [hold, say("The gist")];
    const compacting = session.compact({ instructions: "Keep the numbers" });
    await hold.reached;
    await until(session, ({ phase }) => phase === "compacting");
    await expect(session.compact()).rejects.toMatchObject({ code: "busy" });
    await session.followUp("Three");
    hold.open();
    await compacting;
    await session.settled();
    expect(JSON.stringify(model.requests)).toContain("Keep the numbers");
    expect(lines(session).slice(4)).toEqual([
      expect.stringMatching(/^summary: The gist/),
      "user: Three",
      "assistant: The gist",
    ]);
  });

  test("says when there is nothing to compact, and can be stopped", async () => {
    putInPi("settings.json", { compaction: { keepRecentTokens: 1 } });
    const { model, session } = await startTalk();
    await session.compact();
    expect(textOf(session.view.items[0])).toMatch(/Nothing to compact/);
    for (const text of ["One", "Two"]) await ask(session, text);
    const hold = gate();
    model.reply(hold);
    const compacting = session.compact();
    await hold.reached;
    await Promise.all([session.abort(), compacting]);
    expect(lines(session).slice(5)).toEqual(["notice: aborted"]);
  });
});

test("a long session is paged, searched, forked, shown as a tree and moved in", {
  timeout: 300_000,
}, async () => {
  const { host, client } = await startSession();
  const length = SOAKING ? 50_000 : 6000;
  const entries = conversation(length, (index) => (index === 123 ? "a needle 大海捞针" : `text ${index}`));
  const { session: id } = await client.import(toJsonl([header({ cwd: host.workspace }), ...entries]));
  const session = await client.attach(id);
  await session.loadOlder();
  expect(session.view.items.map((item) => item.id)).toEqual(entries.slice(-100).map((entry) => entry.id));

  expect((await client.search("捞针")).hits).toMatchObject([{ item: "e123", snippet: "a needle 大海捞针" }]);
  expect((await session.history("e123", { newer: true })).map((item) => item.id).slice(0, 2)).toEqual(["e123", "e124"]);

  const nodes = [];
  for (let page = { next: undefined }; page.next !== null; nodes.push(...page.nodes)) {
    page = await session.tree({ cursor: page.next });
    expect(page.nodes.length).toBeLessThanOrEqual(LIMITS.treeNodes);
  }
  expect(nodes.map((node) => [node.id, node.parent]).join()).toBe(entries.map((one) => [one.id, one.parentId]).join());

  const late = `e${length - 999}`;
  const fork = await client.fork(id, { item: late });
  expect([fork.view.head, fork.view.hasOlder]).toEqual([late, true]);
  expect((await client.search("needle")).hits.map((hit) => hit.session.id)).toEqual([fork.id, id]);

  // At no moment may the items that were on the screen be shown as if they came before the new head.
  const firstShown = new Set();
  session.subscribe(() => session.view.head === "e2001" && firstShown.add(session.view.items[0].id));
  await session.navigate("e2001");
  expect([...firstShown]).toEqual(["e1952"]);
});
