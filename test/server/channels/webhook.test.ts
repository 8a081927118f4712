import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { BOT, directWith, message, startBridge } from "../../support/chat.ts";
import { pier, preloading, preloadingUnbundled, spawnServer } from "../../support/command.ts";
import { put } from "../../support/files.ts";
import { scriptModel } from "../../support/pier.ts";
import { gate, say } from "../../support/services/model.ts";
import { query } from "../../support/store.ts";

const hello = () => message("Hello", "ann", { conversation: directWith("ann") });
const statuses = (host) =>
  query(host, "select json from records where kind = 'reply' order by sequence").map(
    ({ json }) => JSON.parse(json).status,
  );

async function start(settings, options) {
  const model = await scriptModel();
  model.otherwise = () => say("Hi.");
  const bridge = await startBridge();
  return { model, bridge, host: await spawnServer(["--channels", bridge.file(settings?.(bridge))], options) };
}

test("a signed message is answered with a signed action, and a bad one gets a named refusal", async () => {
  const features = { receive: { text: 1, file: 1 }, send: { text: 1 } };
  const { bridge, host } = await start(({ webhook }) => ({ webhooks: [{ ...webhook, features }] }));
  const file = (type, bytes) => ({
    ...hello(),
    parts: [{ type, mimeType: "text/plain", data: Buffer.alloc(bytes).toString("base64") }],
  });
  for (const [event, signing, status, code] of [
    [hello(), { secret: "wrong" }, 401, "bad_signature"],
    [hello(), { timestamp: Math.floor(Date.now() / 1000) - 400 }, 401, "stale_timestamp"],
    [hello(), { timestamp: "now" }, 401, "stale_timestamp"],
    [file("image", 1), {}, 400, "undeclared_part"],
    [file("file", 10 * 2 ** 20 + 1), {}, 413, "too_large"],
    [null, {}, 400, "invalid_request"],
  ]) {
    expect(await bridge.post(host, event, signing)).toMatchObject({ status, error: { code } });
  }
  expect(query(host, "select id from sessions")).toEqual([]);

  const event = { ...file("file", 10 * 2 ** 20), replyToMessageId: null };
  expect(await bridge.post(host, event)).toMatchObject({ status: 200, outcome: "woke", duplicate: false });
  expect(await bridge.find(() => true)).toMatchObject({
    conversationId: "ann",
    text: "Hi.",
    replyToMessageId: event.transportMessageId,
  });
});

test("P3: killed mid-turn, between commit and send, and between send and acknowledgement, each reply still comes", async () => {
  // While this file exists, the process dies at the moment when it would post.
  const trap = preloading(`const { fetch } = globalThis;
    globalThis.fetch = (url, init) => {
      if (init?.headers?.["pier-signature"] && require("node:fs").existsSync(process.env.HOME + "/trap")) process.kill(process.pid, "SIGKILL");
      return fetch(url, init);
    };`);
  const { model, bridge, host } = await start(undefined, trap);
  const hold = gate();
  model.reply(say("Half"), hold);
  model.reply(say("Resumed"));
  await bridge.post(host, hello());
  await hold.reached;
  await host.stop("SIGKILL");
  await host.start();
  await expect.poll(() => statuses(host)).toEqual(["sent"]);

  const armed = put(process.env.HOME, "trap", "");
  model.reply(say("Committed"));
  await bridge.post(host, hello());
  await host.process.ended;
  expect([statuses(host), bridge.records.length]).toEqual([["sent", "pending"], 1]);
  rmSync(armed);

  bridge.answer = () => new Promise(() => {});
  await host.start();
  await bridge.find(({ text }) => text === "Committed");
  await host.stop("SIGKILL");
  bridge.answer = () => 200;
  await host.start();
  await expect.poll(() => statuses(host)).toEqual(["sent", "sent"]);
  expect(bridge.records.map(({ text }) => text)).toEqual(["Resumed", "Committed", "Committed"]);
  expect([bridge.records[1].id, model.requests.length]).toEqual([bridge.records[2].id, 3]);
});

test("a receiver that fails and returns gets everything in order, and one that refuses an action is not asked again", async () => {
  const { model, bridge, host } = await start();
  for (const text of ["One", "Refused", "Three"]) model.reply(say(text));
  bridge.answer = () => 503;
  for (let count = 0; count < 3; count++) await bridge.post(host, hello());
  await expect.poll(() => [statuses(host).length, bridge.records.length > 2]).toEqual([3, true]);
  bridge.answer = ({ text }) => (text === "Refused" ? 422 : 200);
  await expect.poll(() => statuses(host)).toEqual(["sent", "failed", "sent"]);
  expect(bridge.records.map(({ text }) => text).join()).toMatch(/^(One,){4,}Refused,Three$/);
});

const webhook = { id: "hook", url: "http://127.0.0.1:1/", secret: "long-enough-to-be-a-secret" };

test.each([
  [{ bot: { id: "bot" }, webhooks: [webhook] }, /bot.*displayName/],
  [{ bot: BOT, webhooks: [{ ...webhook, secrett: "x" }] }, /secrett/],
  [{ bot: BOT, webhooks: [{ ...webhook, secret: "short" }] }, /hook: secret/],
  [{ bot: BOT, webhooks: [{ ...webhook, url: "example" }] }, /hook: url/],
  [{ bot: BOT, webhooks: [{ ...webhook, secretVariable: "UNSET" }] }, /webhooks.0 names UNSET/],
  ['{"secret": long-enough-to-be-a-secret}', /as JSON/],
])("a bad configuration names its field, and not its secret: %#", async (content, pattern) => {
  const text = typeof content === "string" ? content : `\ufeff${JSON.stringify(content)}\r\n`;
  const { code, stderr } = await pier([
    "serve",
    "--port",
    "0",
    "--channels",
    put(process.env.HOME, "channels.json", text),
  ]);
  expect([code, stderr, stderr.includes("long-en")]).toEqual([1, expect.stringMatching(pattern), false]);
});

test("with no channel, database or NATS, none of their code is loaded", async () => {
  const guard = preloadingUnbundled(`require("node:module").registerHooks({ resolve(name, context, next) {
    const found = next(name, context);
    if (/server\\/(channels|cluster)\\/|node_modules\\/(pg|@nats-io)\\//.test(found.url)) throw new Error(found.url);
    return found;
  } });`);
  const host = await spawnServer([], guard);
  const session = await (await host.connect()).create();
  await expect(session.readChat("messages")).rejects.toThrow(/no chat channels/);
});
