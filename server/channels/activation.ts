/** Decides whether a message wakes the bot. */

import type { Chat } from "../common/state.ts";
import type { Incoming } from "./incoming.ts";
import type { Activation, ChannelOptions } from "./plugin.ts";

/** The bot must answer when it is `addressed`, and may answer when it is `invited`. */
export type Waking = "addressed" | "invited" | undefined;

/** For this long after the bot's reply, and this many messages, the person it answered need not address it again. */
const CONTINUATION = { ms: 2 * 60_000, messages: 3 };

export interface ActivationContext {
  bot: ChannelOptions["bot"];
  activation: Activation;
  repliesToBot: boolean;
  lastReply: Chat["lastReply"];
  now: number;
}

export function wakingBy(
  message: Incoming,
  { bot, activation, repliesToBot, lastReply, now }: ActivationContext,
): Waking {
  const { sender, conversation, mentions, text, replyToMessageId } = message;
  if (sender.isBot || sender.id === bot.id) return undefined;
  if (conversation.kind === "direct") return "addressed";
  if (activation === "off") return undefined;
  const named = wakingByName(text, bot);
  if (repliesToBot || mentions.includes(bot.id) || named === "addressed") return "addressed";
  if (named || activation === "always") return "invited";

  const toSomebodyElse = mentions.length > 0 || replyToMessageId !== undefined || /^\s*@/.test(text);
  if (toSomebodyElse || lastReply?.to !== sender.id) return undefined;
  return now - lastReply.at <= CONTINUATION.ms && lastReply.since <= CONTINUATION.messages ? "invited" : undefined;
}

const words = (list: string): string => `(?:${list.trim().split(/\s+/).join("|").replaceAll("_", " ")})`;

/** These keep a name from matching inside a longer word, in scripts that put spaces between words. */
const END = "(?![a-z0-9'’_/-]|\\.[a-z])";
const START = "(?<![a-z0-9_-])";

const GREETING = words(`
  hey hi hello yo ok okay so dear thanks thank_you please good_morning good_evening good_night
  喂 嘿 嗨 你好 您好 哈喽 请问 请 麻烦 那 谢谢 多谢 早上好 晚安
`);

/** Words that follow a name when the bot is spoken to. Words that talk about it, such as "is" or 的, are left out. */
const REQUEST = words(`
  please pls what who when where why how which i we you your can_you could_you would_you will_you do_you did_you are_you
  have_you can_i can_we is_it is_this is_that is_there are_there tell show give help find explain write make check look
  summari[sz]e translate remind remember forget list
`);
const CHINESE_REQUEST = words(`
  你 您 我 请 帮我 帮忙 麻烦 能不能 能否 能帮 可以帮 可不可以 在吗 在不在 查查 看看 说说 讲讲 怎么办 早上好 晚安 谢谢
  (?![是有的对])[一-鿿]{1,2}(?:一下|一[个首篇段张]|个)
`);

/** These words can follow a name whether the bot is spoken to or talked about, so the model decides. */
const CHINESE_PERHAPS = words("帮 给我 告诉 查 看 讲 写 画 翻译 总结 解释 记住 忘 为什么 什么 怎么 今天 明天 现在 这");

/** Only this many characters at each end of a message are looked at, so that a long message costs no more. */
const EDGE = 300;

/** A wake word counts when it is used to call the bot, and not when the bot is talked about. */
function wakingByName(message: string, { displayName, wakeWords = [] }: ChannelOptions["bot"]): Waking {
  const text = fold(message.length > 2 * EDGE ? `${message.slice(0, EDGE)} … ${message.slice(-EDGE)}` : message).trim();
  const typedMention = `${START}@${anyOf([displayName, ...wakeWords])}${END}`;
  if (new RegExp(typedMention).test(text)) return "addressed";
  if (wakeWords.length === 0) return undefined;

  const name = anyOf(wakeWords);
  const called = `(?: *(?:$|[,:!?、。~\\n]|\\.(?: |$))| +${REQUEST}(?![a-z])| *${CHINESE_REQUEST}|(?<=[一-鿿]) +[一-鿿])`;
  const sure = [
    `(?:^|[.!?。\\n] *)(?:${GREETING}[ ,!]*)?${name}${called}`,
    `^(?!so )${GREETING}[ ,!]+${name} `,
    `(?:, *|${START}${GREETING} *|[吗呢吧啊] *)${name}[ .!?。~]*$`,
  ];
  const perhaps = [
    `^${name} .*\\?$`,
    `${START}your? .*(?<!the) ${name} *\\?$`,
    `^${name} *${CHINESE_PERHAPS}(?![的得了])`,
  ];
  const fits = (form: string): boolean => new RegExp(form, "s").test(text);
  if (sure.some(fits)) return "addressed";
  return perhaps.some(fits) ? "invited" : undefined;
}

/** Removes the bot's name from before a command, or from after a command as in "/rule@Pier". */
export function withoutAddress(text: string, { id, displayName, wakeWords = [] }: ChannelOptions["bot"]): string {
  const names = [displayName, ...wakeWords, id].map(literally).join("|");
  return text
    .trim()
    .replace(new RegExp(`^<?@?!?(?:${names})>?[\\s,:，：]*(?=/)`, "i"), "")
    .replace(new RegExp(`^(/\\w+)@(?:${names})(?!\\S)`, "i"), "$1");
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
