/** A process of viewers. Each reads its server's own protocol, keeps the text, and notes when each token came. */

import { once } from "node:events";
import { get } from "node:http";
import { setTimeout as delay } from "node:timers/promises";
import WebSocket from "ws";
import { complete, isIncomplete, valueReader } from "../../dist/client/references.js";
import { drawProgress, Expander, encodeFrame, FLOW, FrameReader, HELLO } from "../../dist/protocol/index.js";
import { now, TOKEN_LENGTH, textOf } from "./text.ts";

/** Times are noted by this many viewers, spread evenly, and always by the last. */
const TIMED_VIEWERS = 100;

class Viewer {
  text = "";
  arrivals = [];
  /** For Pier, the text of each finished item. */
  finished = [];

  constructor(target, session, timed) {
    Object.assign(this, { target, session, timed });
  }

  show(text) {
    this.text = text;
    while (this.timed && (this.arrivals.length + 1) * TOKEN_LENGTH <= text.length) this.arrivals.push(now());
  }
}

/** Each resolves once the viewer is watching, and sets its `stream` to the TCP socket. */
const OPEN = {
  pier: openPier,
  async floor(viewer) {
    const socket = new WebSocket(`${viewer.target.url}/${viewer.session}`);
    socket.on("message", (data) => viewer.show(viewer.text + data));
    viewer.stream = (await once(socket, "upgrade"))[0].socket;
  },
  opencode: (viewer) =>
    openEvents(
      viewer,
      "/event",
      ({ type, properties }) =>
        type === "message.part.delta" && properties.sessionID === viewer.session && properties.delta,
    ),
  "pi-web": (viewer) =>
    openEvents(
      viewer,
      `/api/agent/${viewer.session}/events`,
      ({ assistantMessageEvent: event }) => event?.type === "text_delta" && event.delta,
    ),
};

async function openEvents(viewer, path, deltaOf) {
  const [response] = await once(get(viewer.target.url + path, { agent: false }), "response");
  viewer.stream = response.socket;
  let rest = "";
  response.setEncoding("utf8").on("data", (text) => {
    const lines = (rest + text).split("\n");
    rest = lines.pop();
    for (const line of lines) {
      const delta = line.startsWith("data:") && deltaOf(JSON.parse(line.slice(5)));
      if (delta) viewer.show(viewer.text + delta);
    }
  });
  await once(response, "data");
}

const proseOf = ({ kind, content }) =>
  kind === "assistant" ? content.map(({ type, text }) => (type === "text" ? text : "")).join("") : "";

async function openPier(viewer) {
  const { session } = viewer;
  const show = () => viewer.show(viewer.finished.join("") + viewer.snapshot.live.map(proseOf).join(""));

  /** A long reply's item has only the start of its text. The client library fetches the whole, so those bytes count. */
  const addItem = async (item) => {
    const index = viewer.finished.push(proseOf(item)) - 1;
    if (!isIncomplete(item)) return;
    viewer.finished[index] = proseOf(await complete(item, valueReader(requests, session)));
    show();
  };

  const requests = await connectToPier(viewer, (message) => {
    if (message.type === "snapshot") {
      for (const item of message.items) addItem(item);
      viewer.snapshot = message.snapshot;
      show();
    } else if (message.type === "append" || message.type === "tail") {
      const live = drawProgress(viewer.snapshot.live, viewer.snapshot.revision, message);
      if (typeof live === "string") throw new Error(`Progress was ${live}.`);
      viewer.snapshot.live = live;
      show();
    }
  });
  await requests.send("attach", { session, head: viewer.snapshot?.head ?? undefined });
}

/** Resolves with a way to send requests. Every message but a response goes to `receive`. */
async function connectToPier(viewer, receive) {
  const socket = new WebSocket(`${viewer.target.url}/ws`, {
    headers: { authorization: `Bearer ${viewer.target.token}` },
    perMessageDeflate: false,
  });
  const send = (message) => socket.send(encodeFrame(message));
  const [reader, expander] = [new FrameReader(), new Expander()];
  const count = { received: 0, acknowledged: 0 };
  /** A request's id is its index here. */
  const answers = [];

  socket.on("upgrade", (response) => {
    viewer.stream = response.socket;
  });
  socket.on("message", (data) => {
    count.received += data.length;
    for (const value of reader.read(data)) {
      const message = expander.expand(value);
      if (message.type !== "response") receive(message);
      else if (message.error) throw new Error(`A request failed: ${message.error.message}`);
      else answers[message.id].resolve(message.result);
    }
    if (count.received - count.acknowledged < FLOW.ackBytes) return;
    count.acknowledged = count.received;
    send({ type: "ack", bytes: count.received });
  });
  socket.on("error", (error) => {
    for (const { reject } of answers) reject(error);
  });
  await once(socket, "open");
  send({ ...HELLO, compact: true });
  return {
    send(command, params) {
      const answer = Promise.withResolvers();
      send({ type: "request", id: answers.length, command, params });
      answers.push(answer);
      return answer.promise;
    },
  };
}

/** As a client does when a full backlog has refused its connection. */
async function open(viewer, attempts = 10) {
  try {
    await OPEN[viewer.target.kind](viewer);
  } catch (error) {
    if (attempts === 1) throw error;
    await delay(Math.random() * 1000);
    await open(viewer, attempts - 1);
  }
}

let viewers = [];
const bytesRead = () => viewers.reduce((total, { stream }) => total + stream.bytesRead, 0) / viewers.length;

const REQUESTS = {
  async open({ target, sessions, each }) {
    for (const { stream } of viewers) stream.destroy();
    const all = sessions.flatMap((session) => Array(each).fill(session));
    const step = Math.ceil(all.length / TIMED_VIEWERS);
    viewers = all.map((session, index) => new Viewer(target, session, (all.length - 1 - index) % step === 0));
    for (let start = 0; start < viewers.length; start += 100)
      await Promise.all(viewers.slice(start, start + 100).map((one) => open(one)));
    return bytesRead();
  },
  async reconnect() {
    for (const { stream } of viewers) stream.destroy();
    await Promise.all(viewers.map((viewer) => open(viewer)));
    return bytesRead();
  },
  /** Resolves once every viewer has the text, and throws if one has any other. */
  async expect({ tokens }) {
    const expected = textOf(tokens);
    const unfinished = ({ text, snapshot }) => text.length < expected.length || snapshot?.run;
    while (viewers.some(unfinished)) await delay(20);
    const wrong = viewers.find(({ text }) => text !== expected);
    if (wrong)
      throw new Error(`A viewer has the wrong text, of ${wrong.text.length} characters for ${expected.length}.`);
    return viewers.filter(({ timed }) => timed).map(({ session, arrivals }) => ({ session, arrivals }));
  },
  bytes: bytesRead,
};

process.on("message", async ({ request, ...options }) => process.send(await REQUESTS[request](options)));
