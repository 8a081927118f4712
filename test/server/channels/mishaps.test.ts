import { expect, test } from "vitest";
import { LIMITS } from "../../../protocol/limits.ts";
import { directWith, message, startChat } from "../../support/chat.ts";
import { PIXEL, putInPi } from "../../support/files.ts";
import { call, gate, say, textOfMessage } from "../../support/services/model.ts";
import { lines, liveText, until } from "../../support/views.ts";

const lastPrompt = (model) => textOfMessage(model.context.findLast(({ role }) => role === "user"));

test("what is imported into a conversation is not sent to its chat", async () => {
  const { client, tell, texts } = await startChat();
  const session = await tell("Pier, hello");
  const file = await (await client.export(session.id)).text();
  const last = JSON.parse(file.trimEnd().split("\n").at(-1));
  const content = [{ type: "text", text: "PRIVATE" }];
  const added = { ...last, id: "added", parentId: last.id, message: { ...last.message, content } };
  expect((await client.import(`${file}${JSON.stringify(added)}\n`)).added).toBe(1);
  await tell("Pier, again");
  expect(texts()).toEqual(["Noted.", "Noted."]);
});

test.each([
  ["replaces it", false, "Second thoughts"],
  ["lets it go when it is withdrawn", true, "First thoughts"],
])("steering while the final text streams %s", async (_, withdraw, expected) => {
  const { model, platform, client, sent, texts } = await startChat();
  const hold = gate();
  model.reply(say("First thoughts"), hold);
  model.reply(say("Second thoughts"));
  const session = await client.attach((await platform.ingest(message("Pier, hello"))).session);
  await until(session, (view) => liveText(view) === "First thoughts");
  const { id } = await session.steer("Think again");
  if (withdraw) await session.removeQueued(id);
  hold.open();
  await session.settled();
  await sent.find(Boolean);
  expect([texts(), (await session.readChat("replies")).records.length]).toEqual([[expected], 1]);
});

test("two people's turns stay apart, whatever pi's follow-up mode is", async () => {
  putInPi("settings.json", { followUpMode: "all" });
  const { model, platform, sent } = await startChat();
  const hold = gate();
  model.reply(hold, say("First"));
  for (const from of ["cy", "ann", "bob"])
    await platform.ingest(message("Pier, go", from, { transportMessageId: from }));
  hold.open();
  await sent.find(({ replyToMessageId }) => replyToMessageId === "bob");
  expect(sent.records.map(({ replyToMessageId }) => replyToMessageId)).toEqual(["cy", "ann", "bob"]);
});

test("an image is known by its bytes, and one that does not decode stays out of the context", async () => {
  const { model, tell } = await startChat();
  const images = [Buffer.from("<html>403</html>"), PIXEL.subarray(0, 45), PIXEL];
  await tell("Pier, look", "ann", { parts: images.map((data) => ({ type: "image", mimeType: "image/jpeg", data })) });
  model.reply([...lastPrompt(model).matchAll(/attachment (\w+)/g)].map(([, id]) => call("view_attachment", { id })));
  await tell("Pier, go on");
  expect(JSON.stringify(model.context).match(/data:image\/\w+/g)).toEqual(["data:image/png"]);
});

test("a conversation whose agent cannot be loaded says why, and goes on by itself, across a restart too", async () => {
  let broken = true;
  const tools = () => (broken ? Promise.reject(new Error("The index is away")) : []);
  const { host, platform, client, sent } = await startChat({ toolProviders: [{ tools }] });
  const session = await client.attach((await platform.ingest(message("Pier, hello"))).session);
  await platform.ingest(message("Pier, hello?"));
  expect([lines(session), JSON.stringify(session.view.items)]).toEqual([
    ["notice: run_failed"],
    expect.stringContaining("The index is away"),
  ]);
  await host.restart();
  broken = false;
  await expect.poll(() => sent.records.length).toBe(2);
});

test("past the queue's limit, the newest message is still answered, with those before it in view", async () => {
  const { model, platform, sent } = await startChat();
  const hold = gate();
  model.reply(hold, say("First"));
  const count = LIMITS.queueLength + 4;
  for (let index = 1; index <= count; index++) {
    const more = { conversation: directWith("ann"), transportMessageId: `n${index}` };
    expect((await platform.ingest(message(`Number ${index}.`, "ann", more))).outcome).toBe("woke");
  }
  hold.open();
  await sent.find(({ replyToMessageId }) => replyToMessageId === `n${count}`);
  expect(lastPrompt(model)).toContain(`Number ${count - 2}.`);
});

test("a message that is on its way in when the server drains is answered, and a later one is refused", async () => {
  const { host, platform, texts } = await startChat();
  const ingesting = platform.ingest(message("Pier, hello"));
  const draining = host.server.drain();
  await expect(platform.ingest(message("Pier, late"))).rejects.toMatchObject({ code: "shutting_down" });
  await Promise.all([ingesting, draining]);
  expect(texts()).toEqual(["Noted."]);
});

test("the model is shown what a reply is to", async () => {
  const { model, sent, tell } = await startChat();
  await tell("It is 42", "bob", { transportMessageId: "bobs" });
  await tell("Pier, is that so?", "ann", { replyToMessageId: "bobs" });
  expect(lastPrompt(model)).toContain('replying to "BOB", who said "It is 42"');
  await tell("Why?", "cy", { replyToMessageId: `sent-${sent.records[0].id}` });
  expect(lastPrompt(model)).toContain('replying to "Pier", who said "Noted."');
});

test("a wrong model or MCP server stops the start, and a spending cap reaches each conversation", async () => {
  await expect(startChat({ model: "no/such" })).rejects.toThrow(/Bad channels: model/);
  const mcpServers = { box: { comand: "x" } };
  await expect(startChat({ toolProviders: [{ mcpServers }] })).rejects.toThrow(/box.*command or a url/);
  const { tell } = await startChat({ spendingCap: 2 });
  expect((await tell("Hello")).view.spendingCap).toBe(2);
});
