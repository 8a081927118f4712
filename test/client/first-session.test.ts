import { expect, test } from "vitest";
import { FrameReader } from "../../protocol/index.ts";
import { connectTo, startSession } from "../support/pier.ts";
import { ask, lines, until } from "../support/views.ts";

/** Notes what is sent, and when the server is first heard on a socket. */
function recordedSockets({ deafAtFirst = false } = {}) {
  const log = [];
  let opened = 0;
  class Recorded extends WebSocket {
    #isDeaf = deafAtFirst && opened++ === 0;

    constructor(...args) {
      super(...args);
      this.addEventListener("message", (event) => this.#heard(event), { once: !this.#isDeaf });
    }

    #heard(event) {
      if (!this.#isDeaf) return log.push("heard");
      event.stopImmediatePropagation();
      this.close();
    }

    send(bytes) {
      const names = [...new FrameReader().read(bytes)].map(({ type, command }) => command ?? type);
      log.push(...names.filter((name) => ["hello", "attach"].includes(name)));
      super.send(bytes);
    }
  }
  return { log, WebSocket: Recorded };
}

test("the first session is asked for with the hello, and only once, and has the token's role", async () => {
  const started = await startSession();
  const { host, session } = started;
  await ask(session, "Go");
  const { token } = await started.client.share(session.id, { role: "driver" });
  const { log, WebSocket } = recordedSockets();
  const guest = await connectTo(host.url, token, { firstSession: session.id, WebSocket });
  const first = await guest.attach(session.id);
  expect([log, lines(first), first.role]).toEqual([["hello", "attach", "heard"], lines(session), "driver"]);
});

test("it is asked for again if the socket ends before the server's hello", async () => {
  const { host, session } = await startSession();
  await ask(session, "Go");
  const { log, WebSocket } = recordedSockets({ deafAtFirst: true });
  const client = await connectTo(host.url, host.token, { firstSession: session.id, WebSocket });
  expect(lines(await client.attach(session.id))).toEqual(lines(session));
  expect(log).toEqual(["hello", "attach", "hello", "attach", "heard"]);
});

test("it is detached if the caller attaches another", async () => {
  const { host, client, session } = await startSession();
  const other = await connectTo(host.url, host.token, { firstSession: session.id });
  await until(session, () => session.presence.count === 2);
  await other.attach((await client.create()).id);
  await until(session, () => session.presence.count === 1);
  expect((await other.attach(session.id)).error).toBeUndefined();
});

test("if it does not exist, the client connects and the attach fails", async () => {
  const { host } = await startSession();
  const client = await connectTo(host.url, host.token, { firstSession: "none" });
  await expect(client.attach("none")).rejects.toMatchObject({ code: "not_found" });
});
