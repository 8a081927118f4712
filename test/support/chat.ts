/** A chat platform in the test's own process, and a bridge for the webhook. */

import { createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { CHANNEL_PLUGIN_API_VERSION, defineChannelPlugin } from "../../server/channels/index.ts";
import { collector } from "./dialects.ts";
import { put } from "./files.ts";
import { scriptModel, startServer } from "./pier.ts";

export const BOT = { id: "bot", displayName: "Pier", wakeWords: ["pier", "小派"] };
export const SECRET = "a-secret-that-is-long-enough";
export const GROUP = { id: "group", kind: "group", title: "The group" };
export const directWith = (id) => ({ id, kind: "direct" });

let messages = 0;

export function message(words, from = "ann", more = {}) {
  const id = `m${++messages}`;
  const sender = { id: from, displayName: from.toUpperCase() };
  return { type: "message", id, transportMessageId: `t-${id}`, conversation: GROUP, sender, text: words, ...more };
}

export async function startChat(channels = {}, options = {}) {
  const model = await scriptModel();
  model.otherwise = () => [{ content: "Noted." }];
  const sent = collector();
  const platform = { attempts: [], fault: undefined };
  const features = { receive: { text: 1, image: 1, file: 1, mention: 1 }, send: { text: 1, image: 1, voice: 1 } };
  const plugin = defineChannelPlugin({
    apiVersion: CHANNEL_PLUGIN_API_VERSION,
    id: "test",
    features,
    start: (context) => void Object.assign(platform, context),
    stop() {},
    async send(action) {
      platform.attempts.push(action);
      await platform.fault?.(action);
      sent.add(action);
      return { transportMessageId: `sent-${action.id}` };
    },
  });
  const delivery = { firstDelay: 1, ...channels.delivery };
  const host = await startServer({
    ...options,
    channels: { bot: BOT, operatorIds: ["op"], plugins: [plugin], ...channels, delivery },
  });
  const client = await host.connect();

  /** Resolves with the session, once the turn is over and what it said is delivered. */
  async function tell(...what) {
    const { session: id } = await platform.ingest(message(...what));
    const session = await client.attach(id);
    await session.settled();
    while ((await session.readChat("replies")).records.some(({ status }) => status === "pending"));
    return session;
  }
  return { model, host, client, platform, sent, tell, texts: () => sent.records.map((action) => action.text) };
}

export function signed(body, { secret = SECRET, timestamp = Math.floor(Date.now() / 1000) } = {}) {
  const signature = createHmac("sha256", secret).update(`${timestamp}.${body}`).digest("hex");
  return { "pier-timestamp": String(timestamp), "pier-signature": `v1=${signature}` };
}

/** `answer` is given each action whose signature is right, and returns a status. It may never return. */
export async function startBridge() {
  const bridge = { ...collector(), answer: () => 200 };
  const server = createServer(async (request, response) => {
    const body = await text(request);
    const right = signed(body, { timestamp: request.headers["pier-timestamp"] })["pier-signature"];
    if (request.headers["pier-signature"] !== right) return response.writeHead(401).end();
    bridge.add(JSON.parse(body));
    response.writeHead(await bridge.answer(JSON.parse(body))).end("{}");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());

  const webhook = { id: "hook", url: `http://127.0.0.1:${server.address().port}/`, secret: SECRET };
  return Object.assign(bridge, {
    webhook,
    file: (more) =>
      put(process.env.HOME, "channels.json", {
        bot: BOT,
        delivery: { firstDelay: "20ms", attempts: 100 },
        webhooks: [webhook],
        ...more,
      }),
    async post({ url }, event, signing) {
      const body = JSON.stringify(event);
      const response = await fetch(`${url}/channels/hook`, { method: "POST", body, headers: signed(body, signing) });
      return { status: response.status, ...(await response.json()) };
    },
  });
}
