import { describe, expect, onTestFinished, test, vi } from "vitest";
import { connect } from "../../client/index.ts";
import { connectTo, startServer, startSession } from "../support/pier.ts";
import { editingSocket } from "../support/raw.ts";
import { gate, say } from "../support/services/model.ts";
import { startProxy } from "../support/services/proxy.ts";
import { ask, lines, liveText, until } from "../support/views.ts";

async function startBehindProxy() {
  const world = await startSession();
  const proxy = await startProxy(world.host);
  const remote = await connectTo(proxy.url, world.host.token);
  return { ...world, proxy, remote, viewer: await remote.attach(world.session.id) };
}

test("a viewer that drops out mid-reply catches up, with no text doubled or lost", async () => {
  const { model, session, proxy, remote, viewer } = await startBehindProxy();
  const [away, back] = [gate(), gate()];
  model.reply(say("one "), away, say("two "), back, say("three"));
  await session.prompt("Go");
  await until(viewer, (view) => liveText(view) === "one ");

  proxy.goOffline();
  await until(remote, ({ status }) => status === "reconnecting");
  expect(viewer.view).toMatchObject({ confirmed: false, phase: "running" });
  away.open();
  await until(session, (view) => liveText(view) === "one two ");
  proxy.heal();
  expect(liveText(await until(viewer, (view) => view.confirmed))).toBe("one two ");

  back.open();
  await Promise.all([session.settled(), viewer.settled()]);
  expect(viewer.view).toEqual(session.view);
});

test("the session list is refreshed after an outage", async () => {
  const { client, proxy, remote } = await startBehindProxy();
  onTestFinished(remote.sessions.subscribe(() => {}));
  await until(remote.sessions, (list) => list.sessions.length === 1);

  proxy.goOffline();
  await client.create({ name: "Made meanwhile" });
  proxy.heal();
  expect((await until(remote.sessions, (list) => list.sessions.length === 2)).sessions[0].name).toBe("Made meanwhile");
});

test("a session that was deleted during an outage says so", async () => {
  const { client, session, proxy, viewer } = await startBehindProxy();
  proxy.goOffline();
  await client.delete(session.id);
  proxy.heal();
  await expect.poll(() => viewer.error?.code).toBe("not_found");
});

describe("a refused upgrade", () => {
  test("stops at once for a bad token", async () => {
    const { url } = await startServer();
    const attempt = connect({ url, token: "wrong", connectTimeoutMs: Number.POSITIVE_INFINITY });
    await expect(attempt).rejects.toMatchObject({ code: "unauthorized" });
  });

  test("stops a live client whose token no longer counts, and rejects what it had waiting", async () => {
    const { host, client, session } = await startSession();
    await host.stop();
    const waiting = expect(session.prompt("late")).rejects.toMatchObject({ code: "unauthorized" });
    await host.start({ token: "another" });
    await waiting;
    expect(client).toMatchObject({ status: "closed", error: { code: "unauthorized" } });
  });

  test("is retried when a gateway answers 502", async () => {
    const { proxy, remote } = await startBehindProxy();
    proxy.up = (_chunk, _forward, socket) => socket.end("HTTP/1.1 502 Bad Gateway\r\ncontent-length: 0\r\n\r\n");
    const before = proxy.connections;
    proxy.cut();
    await expect.poll(() => proxy.connections).toBeGreaterThan(before + 3);
    expect(remote.status).toBe("reconnecting");
    proxy.heal();
    await until(remote, ({ status }) => status === "live");
  });

  test("ends the first attempt with advice when there is no server", async () => {
    const host = await startServer();
    await host.stop();
    await expect(host.connect({ connectTimeoutMs: 50 })).rejects.toThrow("Is the server running");
  });
});

test.each(["online", "offline", "pageshow", "visibilitychange"])("%s makes the client dial at once", async (name) => {
  const window = new EventTarget();
  vi.stubGlobal("addEventListener", window.addEventListener.bind(window));
  vi.stubGlobal("removeEventListener", window.removeEventListener.bind(window));
  vi.stubGlobal("document", { visibilityState: "visible" });
  onTestFinished(() => vi.unstubAllGlobals());
  const host = await startServer();
  const Socket = vi.fn(function dial(url, protocols) {
    return new WebSocket(url, protocols);
  });
  const client = await host.connect({ WebSocket: Socket });
  await host.stop();
  await until(client, ({ status }) => status === "reconnecting");

  Socket.mockClear();
  window.dispatchEvent(new Event(name));
  expect(Socket).toHaveBeenCalledOnce();
});

test("fields, item kinds and messages from a later server are passed over", async () => {
  const { host, session } = await startSession();
  const later = (message) => {
    const items = message.items?.map((item) => (item.kind === "user" ? { ...item, kind: "hologram" } : item));
    return [{ type: "weather" }, { ...message, items, extra: 1 }];
  };
  const viewer = await (await host.connect({ WebSocket: editingSocket(later) })).attach(session.id);
  await ask(viewer, "Go");
  expect(lines(viewer)).toEqual(["hologram: Go", "assistant: echo: Go"]);
});
