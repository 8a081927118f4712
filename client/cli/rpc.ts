/** `pier --mode rpc`: joins stdin and stdout to a session's RPC socket. */

import { once } from "node:events";
import WebSocket from "ws";
import { TIMING } from "../../protocol/limits.ts";
import type { Located } from "./locate.ts";

const NORMAL_CLOSURE = 1000;

/** Resolves when stdin has ended and every command has its response. */
export async function relayRpc({ url, token }: Located, session: string): Promise<void> {
  const query = new URLSearchParams({ session, as: (process.env.PIER_NAME ?? "").trim().slice(0, 60) });
  const headers = { authorization: `Bearer ${token}` };
  // No limit on the payload, because one response can hold a whole session.
  const socket = new WebSocket(`${url.replace(/\/$/, "")}/ws/pi-rpc?${query}`, { headers, maxPayload: 0 });
  const { stdin, stdout } = process;
  let failure = "Lost the server.";

  socket.on("message", (record: Buffer) => {
    if (record.toString("utf8", 0, 15) === '{"type":"error"') failure = JSON.parse(String(record)).error.message;
    else if (!stdout.write(record)) socket.pause();
  });
  stdout.on("drain", () => socket.resume());
  await once(socket, "open");

  stdin.on("data", (bytes: Buffer) => {
    stdin.pause();
    socket.send(bytes, () => stdin.resume());
  });
  stdin.on("end", () => socket.send(Buffer.alloc(0)));
  const stopWatching = watchForSilence(socket);
  const [code] = await once(socket, "close").finally(() => {
    stopWatching();
    stdin.destroy();
  });
  if (code !== NORMAL_CLOSURE) throw new Error(`${failure} To go on, use --session ${session}`);
}

function watchForSilence(socket: WebSocket): () => void {
  let silentMs = 0;
  const heard = (): void => {
    silentMs = 0;
  };
  socket.on("pong", heard).on("message", heard);
  const timer = setInterval(() => {
    silentMs = socket.isPaused ? 0 : silentMs + TIMING.heartbeatMs;
    if (silentMs > TIMING.clientSilenceMs) socket.terminate();
    // While stdout is blocked the socket is paused and cannot answer pings. An unsolicited pong tells the server that
    // this side is still alive.
    else if (socket.isPaused) socket.pong();
    else socket.ping();
  }, TIMING.heartbeatMs);
  return () => clearInterval(timer);
}
