/** Checks what a plugin hands in, against the contract, the limits and the plugin's own features. */

import Type, { type TSchema } from "typebox";
import { PierError } from "../../protocol/errors.ts";
import { Bytes, STRICT } from "../../protocol/scalars.ts";
import { byteLength } from "../../protocol/text.ts";
import { checked } from "../common/validate.ts";
import {
  type ChannelMessage,
  type ChannelPlugin,
  type Conversation,
  FEATURES,
  type Feature,
  MEDIA_TYPES,
  type Part,
} from "./plugin.ts";

export const CHAT_LIMITS = {
  textBytes: 64 * 1024,
  parts: 20,
  /** All the media of one message together. Even in base64, this much fits in a request. */
  mediaBytes: 10 * 1024 * 1024,
} as const;

const Id = Type.String({ minLength: 1, maxLength: 500 });
const Label = Type.Optional(Type.String({ maxLength: 500 }));
const Text = Type.String({ maxLength: CHAT_LIMITS.textBytes });

const Media = Type.Object(
  { type: Type.String(), mimeType: Id, data: Bytes, name: Label, text: Type.Optional(Text) },
  STRICT,
);
const PARTS: Record<Part["type"], TSchema> = {
  ...(Object.fromEntries(MEDIA_TYPES.map((type) => [type, Media])) as Record<
    (typeof MEDIA_TYPES)[number],
    typeof Media
  >),
  link: Type.Object({ type: Type.String(), url: Type.String({ maxLength: 8192 }), title: Label }, STRICT),
  quote: Type.Object({ type: Type.String(), text: Text, messageId: Type.Optional(Id) }, STRICT),
  mention: Type.Object({ type: Type.String(), id: Id, displayName: Label }, STRICT),
};
const AnyPart = Type.Object({ type: Type.Enum(FEATURES.filter((name) => name !== "text")) });

const Message = Type.Object(
  {
    type: Type.Enum(["message"]),
    id: Id,
    transportMessageId: Type.Optional(Id),
    conversation: Type.Object({ id: Id, kind: Type.Enum(["group", "direct"]), title: Label }, STRICT),
    sender: Type.Object({ id: Id, displayName: Label, isBot: Type.Optional(Type.Boolean()) }, STRICT),
    text: Type.Optional(Type.String()),
    parts: Type.Optional(Type.Array(AnyPart, { maxItems: CHAT_LIMITS.parts })),
    timestamp: Type.Optional(Type.Unknown()),
    mentions: Type.Optional(Type.Array(Type.Union([Id, Type.Object({ id: Id })]), { maxItems: 1000 })),
    replyToMessageId: Type.Optional(Id),
  },
  STRICT,
);

/** A message with its defaults filled in. */
export interface Incoming {
  id: string;
  transportMessageId: string;
  conversation: Conversation;
  sender: { id: string; displayName: string; isBot: boolean };
  text: string;
  parts: Part[];
  timestamp: number;
  mentions: string[];
  replyToMessageId?: string | undefined;
}

export function toIncoming(plugin: ChannelPlugin, message: ChannelMessage, now: number): Incoming {
  checked(Message, message, "message");
  const { id, transportMessageId = id, conversation, sender, text = "", replyToMessageId } = message;
  const parts = checkParts(message.parts ?? []);
  checkFeatures(plugin, "receive", { text, parts });
  if (byteLength(text) > CHAT_LIMITS.textBytes) {
    throw new PierError("too_large", `A message's text can have ${CHAT_LIMITS.textBytes} bytes.`);
  }
  const timestamp = new Date(message.timestamp ?? now).getTime();
  if (Number.isNaN(timestamp)) throw new PierError("invalid_request", "Bad message: timestamp is not a time.");

  const mentioned = [...(message.mentions ?? []), ...parts.filter((part) => part.type === "mention")];
  const mentions = mentioned.map((one) => (typeof one === "string" ? one : one.id));
  const from = { id: sender.id, displayName: sender.displayName?.trim() || sender.id, isBot: sender.isBot ?? false };
  return { id, transportMessageId, conversation, sender: from, text, parts, timestamp, mentions, replyToMessageId };
}

export function checkParts(parts: readonly unknown[]): Part[] {
  const sound = parts.map((part, index) => {
    const { type } = checked(AnyPart, part, `part ${index}`);
    return checked(PARTS[type], part, `${type} part`) as Part;
  });
  const bytes = sound.reduce((total, part) => total + ("data" in part ? part.data.length : 0), 0);
  if (bytes <= CHAT_LIMITS.mediaBytes) return sound;
  throw new PierError(
    "too_large",
    `The files of one message can have ${CHAT_LIMITS.mediaBytes} bytes together, and these have ${bytes}.`,
  );
}

export function checkFeatures(
  { id, features }: ChannelPlugin,
  direction: "receive" | "send",
  { text, parts }: { text: string; parts: readonly Pick<Part, "type">[] },
): void {
  const used: Feature[] = [...(text ? ["text" as const] : []), ...parts.map(({ type }) => type)];
  const declared = features?.[direction] ?? { text: 1 };
  const undeclared = used.find((feature) => !declared[feature]);
  if (undeclared)
    throw new PierError(
      "undeclared_part",
      `The channel ${id} does not declare ${undeclared} in features.${direction}.`,
    );
}
