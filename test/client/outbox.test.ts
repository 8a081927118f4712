import { expect, test } from "vitest";
import { connect } from "../../client/index.ts";
import { connectTo, startSession } from "../support/pier.ts";
import { startProxy } from "../support/services/proxy.ts";
import { lines, until } from "../support/views.ts";

function memoryStorage() {
  const values = new Map();
  return {
    get length() {
      return values.size;
    },
    key: (index) => [...values.keys()][index] ?? null,
    getItem: (key) => values.get(key) ?? null,
    setItem: (key, value) => void values.set(key, value),
    removeItem: (key) => void values.delete(key),
  };
}

/** A driver with storage, behind a proxy. */
async function startDriver() {
  const world = await startSession();
  const proxy = await startProxy(world.host);
  const { token, link } = await world.client.share(world.session.id, { role: "driver" });
  const storage = memoryStorage();
  const remote = await connectTo(proxy.url, token, { storage });
  const goOffline = () => {
    proxy.goOffline();
    return until(remote, ({ status }) => status === "reconnecting");
  };
  return { ...world, proxy, token, link, storage, remote, goOffline, driven: await remote.attach(world.session.id) };
}

test("a command that was not sent is withdrawn or edited, also for the page that comes after", async () => {
  const { proxy, session, token, storage, remote, driven, goOffline } = await startDriver();
  await goOffline();
  const withdrawn = driven.prompt("Never mind");
  const edited = driven.prompt("Old");
  const [first, second] = remote.outbox.view;
  expect([remote.outbox.withdraw(first.id), remote.outbox.edit(second.id, "New")]).toEqual([true, true]);
  await expect(withdrawn).rejects.toMatchObject({ code: "withdrawn" });
  remote.close();
  await expect(edited).rejects.toThrow();

  proxy.heal();
  await connectTo(proxy.url, token, { storage });
  await until(session, ({ items }) => items.length === 2);
  expect(lines(session)).toEqual(["user: New", "assistant: echo: New"]);
});

test("a page that was opened during the outage heeds a later withdrawal or edit", async () => {
  const { proxy, session, token, storage, remote, driven, goOffline } = await startDriver();
  await goOffline();
  const sending = Promise.allSettled([driven.followUp("Never mind"), driven.followUp("Old")]);
  const [first, second] = remote.outbox.view;
  const opening = connectTo(proxy.url, token, { storage });
  expect([remote.outbox.withdraw(first.id), remote.outbox.edit(second.id, "New")]).toEqual([true, true]);
  remote.close();
  await sending;

  proxy.heal();
  const other = await opening;
  await until(other.outbox, (pending) => pending.length === 0);
  await until(session, ({ items }) => items.length >= 2);
  expect(lines(session)).toEqual(["user: New", "assistant: echo: New"]);
});

test("a command that the server may have is neither withdrawn nor edited", async () => {
  const { session, proxy, remote, driven, goOffline } = await startDriver();
  proxy.down = () => {};
  const sending = driven.prompt("Sent");
  await until(session, ({ items }) => items.length === 2);
  await goOffline();
  const [{ id, sent }] = remote.outbox.view;
  expect([sent, remote.outbox.withdraw(id), remote.outbox.edit(id, "Changed")]).toEqual([true, false, false]);
  proxy.heal();
  await sending;
  expect(lines(session)).toEqual(["user: Sent", "assistant: echo: Sent"]);
});

test("what waited under a link that is revoked stays in view, and is handed to a later page", async () => {
  const { client, proxy, token, link, storage, remote, driven, goOffline } = await startDriver();
  await goOffline();
  const sending = driven.prompt("Keep me");
  await client.revoke(link.id);
  proxy.heal();
  await expect(sending).rejects.toMatchObject({ code: "unauthorized" });
  expect(remote.outbox.view).toMatchObject([{ params: { text: "Keep me" }, error: { code: "unauthorized" } }]);

  const unsent = [];
  const later = connect({ url: proxy.url, token, storage, onUnsent: (commands) => unsent.push(...commands) });
  await expect(later).rejects.toMatchObject({ code: "unauthorized" });
  expect(unsent).toMatchObject([{ params: { text: "Keep me" } }]);
});
