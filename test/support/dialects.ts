/** Clients of pi's own protocols. */

import { EventEmitter, once } from "node:events";
import { PiClient } from "@earendil-works/pi-client";
import { RpcClient } from "@earendil-works/pi-coding-agent";
import { onTestFinished } from "vitest";
import WebSocket from "ws";
import { launch, PIER } from "./command.ts";

export const bearer = ({ token }) => ({ authorization: `Bearer ${token}` });

/** Records as they come, and a way to wait for one. */
export function collector() {
  const arrivals = new EventEmitter().setMaxListeners(0);
  const records = [];
  return {
    records,
    add(record) {
      records.push(record);
      arrivals.emit("record");
    },
    /** The first, from index `from` on, that `matches` or has that type. */
    async find(matches, from = 0) {
      for (let index = from; ; index++) {
        while (index >= records.length) await once(arrivals, "record");
        if (typeof matches === "string" ? records[index].type === matches : matches(records[index]))
          return records[index];
      }
    },
  };
}

/** A client of pi's RPC over any transport. */
export function rpcOver(write) {
  const rpc = collector();
  let requests = 0;
  rpc.tell = (record) => write(`${JSON.stringify(record)}\n`);
  rpc.request = (type, fields) => {
    const id = `r${++requests}`;
    rpc.tell({ id, type, ...fields });
    return rpc.find((record) => record.type === "response" && record.id === id);
  };
  /** Resolves with the data of a response that must be a success. */
  rpc.ask = async (type, fields) => {
    const { success, data, error } = await rpc.request(type, fields);
    if (!success) throw new Error(error);
    return data;
  };
  rpc.run = async (message) => {
    const from = rpc.records.length;
    await rpc.ask("prompt", { message });
    await rpc.find("agent_settled", from);
  };
  return rpc;
}

/** Starts `program`, which is pi or Pier, with `--mode rpc`. `end` closes its input, and resolves as `launch`'s `ended` does. */
export function launchRpc(program, args, options) {
  const command = [program, "--mode", "rpc", ...args];
  const { child, output, ended } = launch(process.execPath, command, { ...options, input: null });
  const rpc = rpcOver((line) => child.stdin.write(line));
  child.stdout.on("data", () => {
    for (const line of output.stdout.split("\n").slice(rpc.records.length, -1)) rpc.add(JSON.parse(line));
  });
  const end = () => {
    child.stdin.end();
    return ended;
  };
  return Object.assign(rpc, { end });
}

export async function openRpc(host, query = "") {
  const socket = new WebSocket(`${host.url}/ws/pi-rpc${query}`, { headers: bearer(host) });
  onTestFinished(() => socket.terminate());
  const rpc = rpcOver((line) => socket.send(line));
  socket.on("message", (data) => rpc.add(JSON.parse(data)));
  const closed = new Promise((resolve) => socket.on("close", resolve));
  await once(socket, "open");
  return Object.assign(rpc, { socket, closed });
}

/** pi's own client, with `pier` in pi's place. */
export async function startRpcClient({ url, token }, args = []) {
  const env = {
    PIER_URL: url,
    PIER_TOKEN: token,
    PATH: `${process.execPath.replace(/\/node$/, "")}:${process.env.PATH}`,
  };
  const client = new RpcClient({ cliPath: PIER, env, args });
  onTestFinished(() => client.stop());
  await client.start();
  return client;
}

/** The published client of version 1. It checks every message, and disconnects at the first that is wrong. */
export async function connectPiClient(host, path = "/ws/pi-v1") {
  const transportFactory = async ({ onData, onClose, onError }) => {
    const socket = new WebSocket(host.url + path, { headers: bearer(host) });
    socket.on("message", onData).on("close", onClose).on("error", onError);
    await once(socket, "open");
    return { send: async (bytes) => socket.send(bytes), close: () => socket.close() };
  };
  const client = await PiClient.connect({ transportFactory });
  onTestFinished(() => client.dispose());
  const events = collector();
  client.onEvent(events.add);
  return { client, events };
}

/** Reads a response of JSON lines as it comes. `ended` resolves with whether it ended whole. */
export function readRecords(response) {
  const stream = collector();
  const read = async () => {
    let rest = "";
    for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
      const lines = (rest + text).split("\n");
      rest = lines.pop();
      for (const line of lines) stream.add(JSON.parse(line));
    }
  };
  return Object.assign(stream, {
    ended: read().then(
      () => true,
      () => false,
    ),
  });
}
