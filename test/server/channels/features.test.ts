import { expect, test } from "vitest";
import { readChannelsFile } from "../../../server/channels/file.ts";
import { defineChannelPlugin, webhookChannel } from "../../../server/channels/index.ts";
import { BOT, message, SECRET, startChat } from "../../support/chat.ts";
import { put } from "../../support/files.ts";

const LINK = { parts: [{ type: "link", url: "https://example.com" }] };
const UNDECLARED = { code: "undeclared_part" };

async function startPlugin(declaration) {
  const platform = { sent: [] };
  const plugin = defineChannelPlugin({
    apiVersion: 1,
    id: "plain",
    ...declaration,
    start: (context) => void Object.assign(platform, context),
    send: ({ text }) => void platform.sent.push(text),
    stop() {},
  });
  await startChat({ plugins: [plugin] });
  return platform;
}

test.each([{}, { features: undefined }, { features: {} }, { features: { send: { text: 1, image: 1 } } }])(
  "a plugin with %j receives text and nothing else, and is answered",
  async (declaration) => {
    const platform = await startPlugin(declaration);
    await platform.ingest(message("Pier, hello"));
    await expect.poll(() => platform.sent).toEqual(["Noted."]);
    await expect(platform.ingest(message("Pier, look", "ann", LINK))).rejects.toMatchObject(UNDECLARED);
  },
);

test("a direction that is declared has only what it names, and the other has text", async () => {
  const platform = await startPlugin({ features: { receive: { link: 1 } } });
  await expect(platform.ingest(message("Pier, hello"))).rejects.toMatchObject(UNDECLARED);
  await platform.ingest(message("", "ann", { ...LINK, mentions: [BOT.id] }));
  await expect.poll(() => platform.sent).toEqual(["Noted."]);
});

test("a webhook keeps its default in the direction that it leaves out", () => {
  const hook = { url: "http://127.0.0.1/", secret: SECRET };
  const webhooks = [
    { ...hook, id: "sends", features: { send: { image: 1 } } },
    { ...hook, id: "receives", features: { receive: {} } },
  ];
  const { plugins } = readChannelsFile(put(process.env.HOME, "channels.json", { bot: BOT, webhooks }));
  expect(plugins.map(({ features }) => features)).toEqual([
    { receive: { text: 1, mention: 1 }, send: { image: 1 } },
    { receive: {}, send: { text: 1 } },
  ]);
  expect(() => webhookChannel({ ...hook, id: "misspelt", features: { sends: {} } })).toThrow(/sends is not/);
});
