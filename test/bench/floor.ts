/** The least that a server could do: pi's SDK, and bare writes to sockets at Pier's own rate. It stores nothing. */

import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { createAgentSession, SessionManager } from "@earendil-works/pi-coding-agent";
import { WebSocketServer } from "ws";
import { gatherMs } from "../../dist/server/session/live/pacer.js";

const rooms = [];

async function createRoom() {
  const { session } = await createAgentSession({ sessionManager: SessionManager.inMemory() });
  const room = { session, viewers: new Set() };
  let [gathered, timer, lastAt] = ["", undefined, 0];
  const flush = () => {
    const bytes = Buffer.from(gathered);
    [gathered, timer, lastAt] = ["", undefined, Date.now()];
    for (const viewer of room.viewers) viewer.send(bytes);
  };
  session.subscribe(({ assistantMessageEvent: event }) => {
    if (event?.type !== "text_delta") return;
    gathered += event.delta;
    const wait = lastAt + gatherMs(room.viewers.size) - Date.now();
    if (wait > 0) timer ??= setTimeout(flush, wait);
    else if (!timer) flush();
  });
  return rooms.push(room) - 1;
}

const server = createServer(async (request, response) => {
  if (request.url === "/create") return response.end(String(await createRoom()));
  if (request.method === "POST") await rooms[request.url.slice(1)].session.prompt((await json(request)).text);
  response.end("{}");
});
new WebSocketServer({ server }).on("connection", (socket, { url }) => rooms[url.slice(1)].viewers.add(socket));
server.listen(Number(process.argv[2]), "127.0.0.1");
