import { expect, test } from "vitest";
import { wakingBy, withoutAddress } from "../../../server/channels/activation.ts";
import { replyIn } from "../../../server/channels/agent/prompts.ts";
import { BOT, directWith, message } from "../../support/chat.ts";

function waking(text, { from = "ann", more = {}, ...circumstances } = {}) {
  const usual = { bot: BOT, activation: "mention", repliesToBot: false, lastReply: null, now: 1000 };
  return wakingBy({ mentions: [], ...message(text, from, more) }, { ...usual, ...circumstances });
}

test.each([
  "Pier, what time is it?",
  "pier: deploy",
  "PIER!",
  "pier",
  "hey pier deploy the app",
  "Pier can you look at this",
  "pier what's the weather",
  "What do you think, Pier?",
  "thanks pier",
  "That failed. Pier, why?",
  "ask @Pier about it",
  "ｐｉｅｒ，hello",
  "小派，今天天气怎么样？",
  "小派帮我查一下",
  "小派你在吗",
  "请问小派：这个怎么办",
  "你好小派",
  "你觉得呢，小派？",
  "在吗小派",
  "@小派 翻译一下",
  "小派",
  "So Pier, what do you think?",
  "小派 天气怎么样",
  "小派写一首诗",
  "麻烦小派帮我查一下",
])("%s calls the bot", (text) => expect(waking(text)).toBe("addressed"));

test.each([
  "what do you think pier?",
  "Pier is the build green?",
  "Pier does this work?",
  "小派今天天气怎么样",
  "小派今天又挂了",
])("%s may call it", (text) => expect(waking(text)).toBe("invited"));

test.each([
  "Pier is down again",
  "Pier's answer was wrong",
  "Pier said no",
  "Pier fishing is great",
  "I walked along the pier",
  "Is the pier open?",
  "Pierre, are you there?",
  "hey pierre",
  "happier, at last",
  "mail bob@pier.example",
  "pier.example is down",
  "npm i @pier/client",
  "So Pier is down again",
  "have you seen the pier?",
  "小派给我的答案是错的",
  "小派翻译得很差",
  "小派说的不对",
  "小派的回答很好",
  "小派是一个机器人",
  "我昨天问过小派",
  "今晚有个小派对",
  "小派对几点开始？",
  "",
])("%s does not", (text) => expect(waking(text)).toBeUndefined());

const justReplied = { at: 0, to: "ann", since: 0 };
const bot = { id: "other", isBot: true };

test.each([
  ["a direct message", "addressed", { more: { conversation: directWith("ann") }, activation: "off" }],
  ["a mention", "addressed", { more: { mentions: ["bob", "bot"] } }],
  ["a reply to the bot", "addressed", { repliesToBot: true }],
  ["anything, under always", "invited", { activation: "always" }],
  ["a mention, under off", undefined, { more: { mentions: ["bot"] }, activation: "off" }],
  ["a bot's mention", undefined, { more: { sender: bot, mentions: ["bot"] }, activation: "always" }],
  ["a bot's direct message", undefined, { more: { sender: bot, conversation: directWith("other") } }],
  ["its own echo", undefined, { from: "bot", activation: "always" }],
  ["going on soon", "invited", { lastReply: justReplied }],
  ["going on late", undefined, { lastReply: justReplied, now: 200_000 }],
  ["going on after much else", undefined, { lastReply: { ...justReplied, since: 4 } }],
  ["a bystander", undefined, { lastReply: justReplied, from: "bob" }],
  ["turning to somebody else", undefined, { lastReply: justReplied, more: { mentions: ["bob"] } }],
  ["replying to somebody else", undefined, { lastReply: justReplied, more: { replyToMessageId: "bob's" } }],
])("%s: %s", (_, expected, circumstances) => {
  for (const text of ["and tomorrow?", "那明天呢？"]) expect(waking(text, circumstances)).toBe(expected);
});

test.each([
  ["NO_REPLY", ""],
  [" (silence) ", ""],
  ["...", ""],
  ["【不回复】", ""],
  ["<think>Hm</think>\nYes.", "Yes."],
  ["<think>Cut short", ""],
  ["No reply came from the server.", "No reply came from the server."],
  ["No.", "No."],
  ["[no reply needed]", ""],
  ["Hm.\n</think>\nYes.", "Yes."],
  ["Strip `<think>` and </think>\ntags.", "Strip `<think>` and </think>\ntags."],
  ["<think>a</think> <think>b</think>Yes.", "Yes."],
  ["Hm.\n</think>Yes.", "Yes."],
  ["沉默", "沉默"],
])("of the reply %j, %j is sent", (text, sent) => expect(replyIn(text, true)).toBe(sent));

test("a plain word for silence is dropped where no answer is owed", () => {
  expect([replyIn("Silence.", false), replyIn("Silence.", true)]).toEqual(["", "Silence."]);
});

test.each(["@Pier /rule list", "<@bot> /rule list", "/rule@Pier list", "小派，/rule list"])("%s is a command", (text) =>
  expect(withoutAddress(text, BOT)).toBe("/rule list"),
);
