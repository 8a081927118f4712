/** A bare WebSocket, for tests that look at the wire or misuse it. */

import { EventEmitter, once } from "node:events";
import { onTestFinished } from "vitest";
import WebSocket from "ws";
import { Expander, encodeFrame, FrameReader, HELLO } from "../../protocol/index.ts";

/** Opens a socket and says nothing. */
export async function openSocket({ url, token }, path = "/ws") {
  const socket = new WebSocket(url.replace("http", "ws") + path, { headers: { authorization: `Bearer ${token}` } });
  onTestFinished(() => socket.terminate());
  const reader = new FrameReader();
  const arrivals = new EventEmitter().setMaxListeners(0);
  let requests = 0;

  const raw = {
    socket,
    messages: [],
    bytes: 0,
    /** Resolves with the close code. */
    closed: new Promise((resolve) => socket.on("close", resolve)),
    send: (message) => socket.send(encodeFrame(message)),
    /** The first message, past or to come, that `matches`. */
    async find(matches) {
      for (let index = 0; ; index++) {
        if (index === raw.messages.length) await once(arrivals, "message");
        if (matches(raw.messages[index])) return raw.messages[index];
      }
    },
    /** Resolves with the response, whether it has a result or an error. */
    request(command, params) {
      const id = ++requests;
      raw.send({ type: "request", id, command, params });
      return raw.find((message) => message.type === "response" && message.id === id);
    },
  };
  socket.on("error", () => {});
  socket.on("message", (data) => {
    raw.bytes += data.length;
    for (const message of reader.read(data)) {
      raw.messages.push(message);
      arrivals.emit("message");
    }
  });
  await once(socket, "open");
  return raw;
}

/** Opens a socket and exchanges greetings. */
export async function greet(host, hello = {}) {
  const raw = await openSocket(host);
  raw.send({ ...HELLO, ...hello });
  await raw.find((message) => message.type === "hello");
  return raw;
}

/** The HTTP status with which an upgrade is answered: 101 if it succeeds. */
export function upgradeStatus(url, headers, protocols = []) {
  const socket = new WebSocket(url.replace("http", "ws"), protocols, { headers });
  return new Promise((resolve, reject) => {
    socket.on("open", () => resolve(101));
    socket.on("unexpected-response", (_, response) => resolve(response.statusCode));
    socket.on("error", reject);
  }).finally(() => socket.terminate());
}

/** A WebSocket class for `connect` that passes each message from the server through `edit`, which returns a list. */
export function editingSocket(edit) {
  return class extends WebSocket {
    addEventListener(type, listener) {
      if (type !== "message") return super.addEventListener(type, listener);
      const [reader, expander] = [new FrameReader(), new Expander()];
      const deliver = (message) => listener({ data: encodeFrame(message).buffer });
      return super.addEventListener(type, ({ data }) => {
        for (const value of reader.read(new Uint8Array(data))) edit(expander.expand(value), deliver).forEach(deliver);
      });
    }
  };
}
