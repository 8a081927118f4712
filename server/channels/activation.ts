/** Decides whether a message wakes the bot. */

import type { Chat } from "../store/store.ts";
import type { Incoming } from "./incoming.ts";
import type { Activation, ChannelOptions } from "./plugin.ts";

/** The bot must answer when it is `addressed`, and may when it is `invited`. */
export type Waking = "addressed" | "invited" | undefined;

/** How soon after the bot's reply, and how few messages later, the person whom it answered can simply go on. */
const CONTINUATION = { ms: 2 * 60_000, messages: 3 };

export interface Circumstances {
  bot: ChannelOptions["bot"];
  activation: Activation;
  repliesToBot: boolean;
  lastReply: Chat["lastReply"];
  now: number;
}

export function wakingBy(message: Incoming, { bot, activation, repliesToBot, lastReply, now }: Circumstances): Waking {
  const { sender, conversation, mentions, text, replyToMessageId } = message;
  if (sender.isBot || sender.id === bot.id) return undefined;
  if (conversation.kind === "direct") return "addressed";
  if (activation === "off") return undefined;
  if (repliesToBot || mentions.includes(bot.id) || addresses(text, bot)) return "addressed";
  if (activation === "always") return "invited";

  const toSomebodyElse = mentions.length > 0 || replyToMessageId !== undefined || /^\s*@/.test(text);
  if (toSomebodyElse || lastReply?.to !== sender.id) return undefined;
  return now - lastReply.at <= CONTINUATION.ms && lastReply.since <= CONTINUATION.messages ? "invited" : undefined;
}

const words = (list: string): string => `(?:${list.trim().split(/\s+/).join("|").replaceAll("_", " ")})`;

/** Not inside a word of a script that has spaces. */
const END = "(?![a-z0-9'’_-])";
const START = "(?<![a-z0-9_-])";

const GREETING = words(`
  hey hi hello yo ok okay dear thanks thank_you please good_morning good_evening good_night
  喂 嘿 嗨 你好 您好 哈喽 请问 谢谢 多谢 早上好 晚安
`);

/** What follows a name when it is spoken to. What follows when it is spoken of, such as "is" or 的, is not here. */
const REQUEST = words(`
  please pls what who when where why how which i we you your can_you could_you would_you will_you do_you did_you are_you
  have_you can_i can_we is_it is_this is_that is_there are_there tell show give help find explain write make check look
  summari[sz]e translate remind remember forget list
`);
const CHINESE_REQUEST = words(`
  你 您 我 请 帮 麻烦 能不能 能否 能帮 可以帮 可不可以 在吗 在不在 给我 告诉 查一?下 查查 看一?下 看看 说说 讲讲 讲个 来个 来一
  翻译 总结 解释 记住 忘 怎么办 为什么 什么 今天 明天 现在 这个 这是 早上好 晚安 谢谢
`);

/** Only the ends of a message are looked at, so that a long one costs no more. */
const EDGE = 300;

/** A wake word counts when it is used to call the bot, and not when the bot is talked about. */
export function addresses(message: string, { displayName, wakeWords = [] }: ChannelOptions["bot"]): boolean {
  const text = fold(message.length > 2 * EDGE ? `${message.slice(0, EDGE)} … ${message.slice(-EDGE)}` : message).trim();
  const typedMention = `${START}@${anyOf([displayName, ...wakeWords])}${END}`;
  if (new RegExp(typedMention).test(text)) return true;
  if (wakeWords.length === 0) return false;

  const name = anyOf(wakeWords);
  const called = `(?: *(?:$|[,:!?、。~\\n]|\\.(?: |$))| +${REQUEST}(?![a-z])| *${CHINESE_REQUEST})`;
  const forms = [
    `(?:^|[.!?。\\n] *)(?:${GREETING}[ ,!]*)?${name}${called}`,
    `^${GREETING}[ ,!]+${name} `,
    `(?:, *|${START}${GREETING} *|[吗呢吧啊] *)${name}[ .!?。~]*$`,
  ];
  return forms.some((form) => new RegExp(form).test(text));
}

/** The text after the bot's name, if it starts with that. */
export function withoutAddress(text: string, { displayName, wakeWords = [] }: ChannelOptions["bot"]): string {
  const names = [displayName, ...wakeWords].map(literally).join("|");
  return text.trim().replace(new RegExp(`^@?(?:${names})[\\s,:，：]*`, "i"), "");
}

/** Full-width letters and punctuation become the plain ones. */
function fold(text: string): string {
  return text.normalize("NFKC").toLowerCase();
}

function anyOf(names: readonly string[]): string {
  return `(?:${names.map((name) => literally(fold(name).trim())).join("|")})`;
}

function literally(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}
