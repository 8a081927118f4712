/** What a client does with a socket that it doubts. The sockets are played by the test, on a clock of its own. */

import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { connect } from "../../client/index.ts";
import { encodeFrame, FrameReader, HELLO } from "../../protocol/index.ts";

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

class Socket extends EventTarget {
  static all = [];
  sent = [];
  closed = false;
  reader = new FrameReader();

  constructor() {
    super();
    Socket.all.push(this);
  }

  send(bytes) {
    this.sent.push(...this.reader.read(bytes));
  }

  close() {
    this.closed = true;
  }

  deliver(message) {
    this.dispatchEvent(new MessageEvent("message", { data: encodeFrame(message).buffer }));
  }

  greet() {
    this.dispatchEvent(new Event("open"));
    this.deliver({ ...HELLO, access: { role: "owner", session: null, expiresAt: null }, you: "me", time: 0 });
  }
}

/** Resolves once the tab has woken, and its ping has gone unanswered for a quarter of a second. */
async function wakeUnanswered(before = () => {}) {
  const window = new EventTarget();
  vi.stubGlobal("addEventListener", window.addEventListener.bind(window));
  vi.stubGlobal("removeEventListener", window.removeEventListener.bind(window));
  Socket.all = [];
  const connecting = connect({ url: "http://127.0.0.1:1", token: "fake", WebSocket: Socket });
  Socket.all[0].greet();
  const client = await connecting;
  onTestFinished(() => client.close());
  before(client);
  window.dispatchEvent(new Event("online"));
  vi.advanceTimersByTime(250);
  const [first, second] = Socket.all;
  return { client, first, second };
}

test("a second socket that answers first takes over, and is sent what the first left unanswered", async () => {
  const { client, first, second } = await wakeUnanswered((client) => client.list().catch(() => {}));
  expect([client.status, first.closed]).toEqual(["live", false]);
  second.greet();
  expect([client.status, first.closed, second.closed]).toEqual(["live", true, false]);
  expect(second.sent.flatMap(({ command }) => command ?? [])).toEqual(["list"]);
});

test("a slow socket that is sound is kept, and the second is closed", async () => {
  const { client, first, second } = await wakeUnanswered();
  vi.advanceTimersByTime(8000);
  first.deliver({ type: "heartbeat", attachments: [] });
  second.greet();
  expect([client.status, first.closed, second.closed, Socket.all.length]).toEqual(["live", false, true, 2]);
});

test("if the second socket fails and the first stays silent, the client says that it is out of reach", async () => {
  const { client, first, second } = await wakeUnanswered();
  second.dispatchEvent(new Event("error"));
  expect(client.status).toBe("live");
  vi.advanceTimersByTime(1000);
  expect([client.status, first.closed]).toEqual(["reconnecting", true]);
});

test("no second socket is tried while the ping waits behind an upload", async () => {
  const upload = (client) => client.sendAsHolder("missingEntries", { session: "s", ids: ["x".repeat(100_000)] });
  const { first, second } = await wakeUnanswered((client) => upload(client).catch(() => {}));
  expect([first.closed, second]).toEqual([false, undefined]);
});

test("the end of a page's first load leaves the socket that is connecting alone", async () => {
  const window = new EventTarget();
  vi.stubGlobal("addEventListener", window.addEventListener.bind(window));
  vi.stubGlobal("removeEventListener", window.removeEventListener.bind(window));
  Socket.all = [];
  const connecting = connect({ url: "http://127.0.0.1:1", token: "fake", WebSocket: Socket });
  window.dispatchEvent(Object.assign(new Event("pageshow"), { persisted: false }));
  expect(Socket.all.map(({ closed }) => closed)).toEqual([false]);
  Socket.all[0].greet();
  (await connecting).close();
});
