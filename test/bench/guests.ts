/** The costliest requests that a viewer can make, each measured by the longest that it holds the server's thread. */

import { once } from "node:events";
import { get } from "node:http";
import { setTimeout as delay } from "node:timers/promises";
import WebSocket from "ws";
import { encodeFrame, FrameReader, HELLO, LIMITS } from "../../dist/protocol/index.js";
import { assistant, conversation, entry, header, toJsonl } from "../support/session-files.ts";
import { check } from "./measuring.ts";
import { afterRun } from "./processes.ts";

const MiB = 2 ** 20;
const EMPTY_MAPS = Array(999_000).fill({});

/** Entries of 1.3 KB, and then the items that are hardest to search and to convert. */
function largeSession(cwd, length) {
  const entries = conversation(length, (index) => `Message ${index} ${"and so on ".repeat(110)}`);
  const append = (content) => {
    const { message } = assistant();
    entries.push(entry("message", `e${entries.length}`, entries.at(-1).id, { message: { ...message, content } }));
  };
  for (let count = 0; count < 20; count++) {
    const text = count === 0 ? "[".repeat(100_000) : "héllo wörld ".repeat(60_000);
    append([{ type: "toolCall", id: `call-${count}`, name: "write", arguments: { text: `${text} needle` } }]);
  }
  return toJsonl([header({ cwd }), ...entries]);
}

export const guests = (model, start) => costsIn(model, start, 20_000);
export const guestsTenfold = (model, start) => costsIn(model, start, 200_000);

async function costsIn(model, start, entries) {
  const server = await start(model);
  const owner = await server.connect();
  const { session } = await owner.import(largeSession(server.box.cwd, entries));
  while ((await owner.search("absent", { session })).indexing) await delay(250);
  const headers = { authorization: `Bearer ${(await owner.share(session)).token}` };

  /** Sends `messages` on a new socket, and resolves with the answer that has `last`, or with nothing if the server closes it. */
  async function exchange(path, messages, last) {
    const socket = new WebSocket(server.url + path, { headers, maxPayload: 0 });
    afterRun(() => socket.terminate());
    await once(socket, "open");
    for (const message of messages) socket.send(message);
    const answer = await new Promise((resolve) => {
      socket.on("close", () => resolve());
      socket.on("message", (data) => data.includes(last) && resolve(data));
    });
    socket.terminate();
    return answer;
  }
  const request = (command, params) => encodeFrame({ type: "request", id: 1, command, params: { session, ...params } });
  const pier = (...messages) => exchange("/ws", [encodeFrame(HELLO), ...messages], "response");
  const rpc = (record) => exchange("/ws/pi-rpc", [JSON.stringify(record)], '"response"');
  const query = async (type) => check((await rpc({ type }))?.includes('"success":true'), `${type} was refused`);
  const search = async (query, expected) => {
    const [response] = new FrameReader().read(await pier(request("search", { query })));
    check(response.result?.hits.length === expected, `a search did not have ${expected} hits`);
  };
  const download = async (path) => {
    const [response] = await once(get(server.url + path, { headers, agent: false }), "response");
    check(response.statusCode === 200, `${path} was refused`);
    return response;
  };
  const readAll = async (path) => once((await download(path)).resume(), "end");
  const times = (count, action) => Promise.all(Array.from({ length: count }, action));
  const ping = encodeFrame({ type: "ping" });
  const attach = { type: "request", id: "1", request: { command: "attach", sessionId: session } };

  const REQUESTS = {
    "12 prompts of 999,000 empty maps": () =>
      times(12, () => pier(request("prompt", { text: "", images: EMPTY_MAPS }))),
    "the same as JSON": () => times(12, () => rpc({ type: "prompt", message: "", images: EMPTY_MAPS })),
    "a name of 16 MiB": () => pier(request("setName", { name: `a${"\u0301".repeat(8 * MiB - 100)}` })),
    "a prompt of 16 MiB as JSON": () => rpc({ type: "prompt", message: "é".repeat(8 * MiB - 100) }),
    "a message of 32 MiB of pings": () =>
      pier(
        Buffer.concat([
          Buffer.alloc(Math.floor((2 * LIMITS.frameBytes - 200) / ping.length) * ping.length, ping),
          request("list"),
        ]),
      ),
    "a million blank lines": () => exchange("/ws/pi-rpc", [`${"\n".repeat(1e6)}{"type":"none"}`], '"response"'),
    "a search with 20 hits deep in long calls": () => search("needle", 20),
    "a search for a long phrase of common words": () => search(`"${"and so on ".repeat(19)}x"`, 0),
    "attaching with pi's protocol": async () => {
      const messages = [encodeFrame({ type: "hello", version: 1 }), encodeFrame(attach)];
      check((await exchange("/ws/pi-v1", messages, "response"))?.includes("result"), "the attach was refused");
    },
    "RPC get_state, 20 at once": () => times(20, () => query("get_state")),
    "RPC get_entries": () => query("get_entries"),
    "RPC get_tree": () => query("get_tree"),
    "RPC get_messages": () => query("get_messages"),
    "RPC get_session_stats": () => query("get_session_stats"),
    "the OpenAPI document": () => readAll("/openapi.json"),
    "an export": () => readAll(`/api/sessions/${session}/export`),
    "an export as HTML": () => readAll(`/api/sessions/${session}/export?format=html`),
  };

  const figures = {};
  for (const [name, send] of Object.entries(REQUESTS)) {
    await server.memory();
    await server.longestBlockMs();
    await send();
    figures[`A viewer's request, longest block: ${name}, ms`] = await server.longestBlockMs();
  }

  const before = await server.memory();
  const unread = await times(40, () => download(`/api/sessions/${session}/export`));
  await delay(3000);
  const after = await server.memory();
  for (const response of unread) response.destroy();
  return { ...figures, "40 unread exports: resident memory, MB": (after.rss - before.rss) / 1e6 };
}
