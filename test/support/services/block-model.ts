/** A loopback server for the APIs whose replies are lists of blocks. `anthropic.ts` and `responses.ts` give it a format. */

import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { zstdDecompressSync } from "node:zlib";
import { onTestFinished } from "vitest";

export const thinking = (text, signature) => ({ type: "thinking", text, signature });
/** Thinking of which the provider gives only the encrypted form. */
export const hiddenThinking = (signature) => ({ type: "hiddenThinking", signature });
export const text = (content) => ({ type: "text", text: content });
export const toolCall = (id, name, args) => ({ type: "toolCall", id, name, json: JSON.stringify(args) });

/** Every value is streamed in two deltas, so that a reader that keeps only one of them is caught. */
export function halves(value) {
  const middle = Math.ceil(value.length / 2);
  return [value.slice(0, middle), value.slice(middle)];
}

/** @param eventsOf Gives the events of a reply, from its blocks, the request's body and the request's number. */
export async function startBlockModel(eventsOf) {
  const scripts = [];
  const model = {
    /** The headers and body of each request. */
    requests: [],
    /** How many WebSockets were asked for. None is ever answered. */
    upgrades: 0,
    /** Queues one reply. */
    reply: (...blocks) => void scripts.push(blocks),
  };

  const server = createServer(async (request, response) => {
    const { url, headers } = request;
    const bytes = await buffer(request).catch(() => undefined);
    if (!bytes) return;
    const body = JSON.parse(headers["content-encoding"] === "zstd" ? zstdDecompressSync(bytes) : bytes);
    model.requests.push({ url, headers, body });
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of eventsOf(scripts.shift() ?? [text("Done.")], body, model.requests.length)) {
      response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
    }
    response.end();
  });
  server.on("upgrade", (_, socket) => {
    model.upgrades++;
    socket.on("error", () => {});
    socket.on("end", () => socket.destroy()).resume();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  model.url = `http://127.0.0.1:${server.address().port}`;
  return model;
}
