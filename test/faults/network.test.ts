import { describe, expect, test } from "vitest";
import { TIMING } from "../../protocol/limits.ts";
import { PIXEL } from "../support/files.ts";
import { connectTo, startSession } from "../support/pier.ts";
import { greet } from "../support/raw.ts";
import { gate, say } from "../support/services/model.ts";
import { startProxy } from "../support/services/proxy.ts";
import { SOAKING } from "../support/soak.ts";
import { ask, lines, liveText, until } from "../support/views.ts";
import { shorten } from "../support/workers.ts";

async function start(options) {
  const world = await startSession();
  const proxy = await startProxy(world.host);
  const reopen = () => connectTo(proxy.url, world.host.token, options);
  const remote = await reopen();
  return { ...world, proxy, reopen, remote, viewer: await remote.attach(world.session.id) };
}

/** Passes the first `bytes` of the next chunk in one direction, and then ends the connection. */
function cutAfter(proxy, direction, bytes) {
  const fault = { happened: false };
  proxy[direction] = (chunk, forward, socket) => {
    forward(chunk.subarray(0, bytes));
    socket.destroy();
    proxy.heal();
    fault.happened = true;
  };
  return fault;
}

const CUTS = [
  ["before the request", "up", 0],
  ["in the middle of the request", "up", 30],
  ["before the answer", "down", 0],
  ["in the middle of the answer", "down", 10],
];

describe.each(CUTS)("P4: a connection that is cut %s", (_, direction, bytes) => {
  test("runs a prompt once", async () => {
    const { model, proxy, viewer } = await start();
    const fault = cutAfter(proxy, direction, bytes);
    await ask(viewer, "Once");
    expect(fault.happened).toBe(true);
    expect(lines(viewer)).toEqual(["user: Once", "assistant: echo: Once"]);
    expect(model.requests).toHaveLength(1);
  });

  test("creates one session, and deletes it without an error", async () => {
    const { proxy, remote } = await start();
    const faults = [cutAfter(proxy, direction, bytes)];
    const made = await remote.create();
    expect((await remote.list()).sessions).toHaveLength(2);
    made.detach();
    await remote.list();

    faults.push(cutAfter(proxy, direction, bytes));
    await remote.delete(made.id);
    expect((await remote.list()).sessions).toHaveLength(1);
    expect(faults).toEqual([{ happened: true }, { happened: true }]);
  });
});

test("P7: a network that silently swallows everything is noticed, and the prompt sent into it runs once", async () => {
  if (!SOAKING) shorten({ heartbeatMs: 500, serverSilenceMs: 3000 }, TIMING);
  const { model, session, proxy, remote, viewer } = await start();
  const hold = gate();
  model.reply(say("Half"), hold);
  await session.prompt("Go");
  await until(viewer, (view) => liveText(view) === "Half");

  proxy.up = proxy.down = () => {};
  const sending = viewer.followUp("Into the void");
  hold.open();
  expect(await until(viewer, (view) => !view.confirmed)).toMatchObject({ phase: "running" });
  expect(remote.status).toBe("reconnecting");

  proxy.heal();
  await sending;
  await viewer.settled();
  expect(lines(viewer)).toEqual([
    "user: Go",
    "assistant: Half",
    "user: Into the void",
    "assistant: echo: Into the void",
  ]);
});

describe("P4: keys", () => {
  test("a key takes effect once, from two connections at once and after a restart", async () => {
    const { model, host, session } = await startSession();
    const send = async (params) =>
      (await greet(host)).request("followUp", { session: session.id, key: "k", ...params });
    const images = [{ mimeType: "image/png", data: PIXEL }];
    const answers = await Promise.all([send({ text: "Once", images }), send({ images, text: "Once" })]);
    await until(session, (view) => view.items.length === 2);
    await host.restart();
    answers.push(await send({ text: "Once", images }));

    expect(answers.map(({ result }) => result.id)).toEqual(Array(3).fill(session.view.items[0].replaces));
    for (const other of [{ text: "Other", images }, { text: "Once" }])
      expect((await send(other)).error.code).toBe("key_conflict");
    expect(model.requests).toHaveLength(1);
  });

  test("a rename that is sent again does not undo a later one", async () => {
    const { session } = await startSession();
    await session.rename("First", { key: "k" });
    await session.rename("Second");
    await session.rename("First", { key: "k" });
    expect(session.view.name).toBe("Second");
  });

  test("an abort that arrives late does not stop the next run", async () => {
    const { model, session, proxy, viewer } = await start();
    const [first, second] = [gate(), gate()];
    model.reply(first);
    model.reply(second, say("Undisturbed"));
    await viewer.prompt("One");
    await session.followUp("Two");

    proxy.goOffline();
    const aborting = viewer.abort();
    first.open();
    await second.reached;
    proxy.heal();
    await aborting;
    second.open();
    await session.settled();
    expect(lines(session).at(-1)).toBe("assistant: Undisturbed");
    expect(session.view.paused).toBeNull();
  });
});

describe("P4: commands kept in storage", () => {
  function newStorage() {
    const items = new Map();
    return {
      get length() {
        return items.size;
      },
      key: (index) => [...items.keys()].reverse()[index],
      getItem: (name) => items.get(name),
      setItem: (name, value) => items.set(name, value),
      removeItem: (name) => items.delete(name),
    };
  }

  test("outlive a reload, in order, whether or not the server had them", async () => {
    const storage = newStorage();
    const { session, proxy, reopen, remote, viewer } = await start({ storage });
    proxy.down = () => {};
    const unanswered = [viewer.followUp("arrived")];
    await until(session, (view) => view.items.length === 2);
    proxy.goOffline();
    unanswered.push(
      viewer.followUp("second", { images: [{ mimeType: "image/png", data: PIXEL }] }),
      viewer.followUp("third"),
    );
    expect(remote.outbox.view).toMatchObject(
      ["arrived", "second", "third"].map((text) => ({ saved: true, params: { text } })),
    );
    remote.close();
    await Promise.allSettled(unanswered);

    proxy.heal();
    await until((await reopen()).outbox, (pending) => pending.length === 0);
    await until(session, (view) => view.items.length === 6);
    expect(lines(session).filter((line) => line.startsWith("user"))).toEqual([
      "user: arrived",
      "user: second",
      "user: third",
    ]);
    expect(session.view.items[2].content[1].type).toBe("image");
    expect(storage.length).toBe(0);
  });

  test("stay, with the reason, if they are refused after a reload", async () => {
    const storage = newStorage();
    const { client, session, proxy, reopen, remote, viewer } = await start({ storage });
    proxy.goOffline();
    viewer.followUp("Precious words").catch(() => {});
    remote.close();
    await client.delete(session.id);

    proxy.heal();
    const { outbox } = await reopen();
    const [refused] = await until(outbox, ([pending]) => pending.error);
    expect(refused).toMatchObject({ params: { text: "Precious words" }, error: { code: "not_found" } });
    outbox.dismiss(refused.id);
    expect([outbox.view, storage.length]).toEqual([[], 0]);
  });

  test("are still sent when the storage is full", async () => {
    const storage = newStorage();
    storage.setItem = () => {
      throw new Error("QuotaExceededError");
    };
    const { remote, viewer } = await start({ storage });
    const asking = ask(viewer, "Go");
    expect(remote.outbox.view).toMatchObject([{ saved: false }]);
    await asking;
    expect(lines(viewer)).toHaveLength(2);
  });
});
