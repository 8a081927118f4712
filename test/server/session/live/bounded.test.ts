import { describe, expect, test } from "vitest";
import { encodeCbor, LIMITS } from "../../../../protocol/index.ts";
import { installExtension } from "../../../support/files.ts";
import { connectTo, scriptModel, startServer, startSession } from "../../../support/pier.ts";
import { greet } from "../../../support/raw.ts";
import { bash, call, gate, say, think } from "../../../support/services/model.ts";
import { startProxy } from "../../../support/services/proxy.ts";
import { SOAKING } from "../../../support/soak.ts";
import { query, seedSession, watchQueries } from "../../../support/store.ts";
import { ask, liveText, loadAll, textOf, until } from "../../../support/views.ts";

describe("P6: long sessions", () => {
  test("attach, history, reconnect and a rename cost the same at 200 items and at thousands", async () => {
    const host = await startServer();
    await host.stop();
    const sessions = [await seedSession(host, 200), await seedSession(host, SOAKING ? 20_000 : 2000)];
    await host.start();
    // The queries that index the long session would be counted too.
    await expect.poll(() => query(host, "select id from sessions where indexed_to is not null")).toEqual([]);

    const costs = [];
    for (const session of sessions) {
      const raw = await greet(host);
      const queries = watchQueries();
      await raw.request("attach", { session });
      const { snapshot, items } = await raw.find((message) => message.type === "snapshot");
      expect(items).toHaveLength(LIMITS.pageItems);
      await raw.request("history", { session, from: items[0].parent });
      await raw.request("attach", { session, head: snapshot.head });
      await raw.request("rename", { session, name: "renamed" });
      await raw.find((message) => message.snapshot?.name === "renamed");
      costs.push({ bytes: raw.bytes, ...queries.stop(host) });
    }
    expect(costs[0].rows).toBeGreaterThan(2 * LIMITS.pageItems);
    expect(costs[0].scans).toEqual([]);
    expect(costs[1]).toEqual(costs[0]);
  });

  test("a turn sends only what is new", async () => {
    await scriptModel();
    const host = await startServer();
    await host.stop();
    const id = await seedSession(host, 200);
    await host.start();
    const raw = await greet(host);
    await raw.request("attach", { session: id });
    raw.messages.length = 0;

    const session = await (await host.connect()).attach(id);
    await ask(session, "one more");
    await raw.find((message) => message.snapshot?.revision === session.view.revision);
    const sent = raw.messages.flatMap((message) => message.items ?? []);
    expect(sent.map(textOf)).toEqual(["one more", "echo: one more"]);
  });

  test("loadOlder pages back to the first item", async () => {
    const host = await startServer();
    await host.stop();
    const id = await seedSession(host, 130);
    await host.start();
    const session = await (await host.connect()).attach(id);
    expect(session.view).toMatchObject({ hasOlder: true, items: { length: 50 } });

    await loadAll(session);
    expect(session.view.items.map((item) => Number(textOf(item)))).toEqual([...Array(130).keys()]);
    expect(session.view.hasOlder).toBe(false);
  });

  test("after a long absence the earlier items stay, behind a marked gap that then closes", async () => {
    installExtension(`pi.registerCommand("flood", { handler: async () => {
      for (let n = 0; n < 170; n++) pi.sendMessage({ customType: "n", content: String(n), display: true });
    } });`);
    const { host, session } = await startSession();
    await ask(session, "before");
    const proxy = await startProxy(host);
    const viewer = await (await connectTo(proxy.url, host.token)).attach(session.id);
    const views = [];
    viewer.subscribe(() => views.push(viewer.view));

    proxy.goOffline();
    await ask(session, "/flood");
    proxy.heal();
    await until(viewer, (view) => view.items.length === 173);
    expect(viewer.view).toMatchObject({ gaps: [], head: session.view.head });
    expect(views.some((view) => view.gaps.length === 1)).toBe(true);
    expect(views.every((view) => textOf(view.items[0]) === "before")).toBe(true);
  });
});

describe("P6: large values", () => {
  async function sentItems(host, session) {
    const raw = await greet(host);
    await raw.request("attach", { session: session.id });
    return (await raw.find((message) => message.type === "snapshot")).items;
  }

  test("a long reply goes by reference, never shrinks on the screen, and ends whole", async () => {
    const { model, host, session } = await startSession();
    const [thinking, text] = ["思".repeat(50_000), "é😀".repeat(60_000)];
    const hold = gate();
    model.reply(think(thinking), say(text), hold);
    await session.prompt("Go");
    await until(session, (view) => liveText(view) === text);
    const lengths = new Set();
    session.subscribe(() => lengths.add(textOf(session.view.live[0] ?? session.view.items[1]).length));

    hold.open();
    await session.settled();
    expect([...lengths]).toEqual([text.length]);
    expect(session.view.items[1].content).toEqual([
      { type: "thinking", text: thinking },
      { type: "text", text },
    ]);
    for (const item of await sentItems(host, session)) expect(encodeCbor(item).length).toBeLessThan(LIMITS.itemBytes);
  });

  test("tool arguments and output come in part, and whole on demand", async () => {
    const { model, session } = await startSession();
    const content = "line\n".repeat(40_000);
    model.reply(call("write", { path: "big.txt", content }, 20), bash("seq 1 1900 | sed 's/$/ is a number/'"));
    model.reply(say("Done"));
    const longest = { assistant: 0, tool: 0 };
    session.subscribe(() => {
      for (const { kind, content: blocks } of session.view.live) {
        longest[kind] = Math.max(longest[kind], ...blocks.map((block) => block.text.length));
      }
    });
    await ask(session, "Go");

    const [, reply, , output] = session.view.items;
    expect(JSON.parse(await session.fullText(reply.content[0])).content).toBe(content);
    expect(output.content[0].text.length).toBeLessThan(output.content[0].full.bytes);
    expect(await session.fullText(output.content[0])).toMatch(/^1 is a number\n.*\n1900 is a number\n$/s);
    expect(longest.assistant).toBeLessThanOrEqual(LIMITS.liveArgumentBytes);
    expect(longest.tool).toBeLessThanOrEqual(LIMITS.liveOutputBytes);
  });

  test("a reply with hundreds of calls still fits one item, and the client shows them all", async () => {
    const { model, host, session } = await startSession();
    model.reply(Array.from({ length: 300 }, (_, index) => call("missing", { index, padding: "x".repeat(500) })));
    await ask(session, "Go");
    await loadAll(session);
    await session.settled();

    const reply = session.view.items[1];
    expect(reply.content).toHaveLength(300);
    const { result } = await (await greet(host)).request("history", { session: session.id, from: reply.id });
    expect(encodeCbor(result.items[1]).length).toBeLessThan(LIMITS.itemBytes);
  });

  test("a page of large items stops at its byte limit", async () => {
    const { model, host, session } = await startSession();
    model.otherwise = () => say("y".repeat(30_000));
    for (let turn = 0; turn < 5; turn++) await ask(session, "x".repeat(30_000));
    const items = await sentItems(host, session);
    expect(items).toHaveLength(4);
    expect(encodeCbor(items).length).toBeLessThan(LIMITS.pageBytes);
  });
});
