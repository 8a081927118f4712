/** The contract between Pier and a chat platform's plugin. */

import type { IncomingHttpHeaders } from "node:http";
import type { Duration } from "../../local/duration.ts";
import type { McpServerConfig, ToolDefinition } from "../agent/setup/options.ts";

export const CHANNEL_PLUGIN_API_VERSION = 1;

export const MEDIA_TYPES = ["image", "audio", "voice", "video", "file"] as const;
export const FEATURES = ["text", ...MEDIA_TYPES, "link", "quote", "mention"] as const;
export type Feature = (typeof FEATURES)[number];

/** The version of each feature that a plugin has, in each direction. Every feature is at version 1. */
export interface Features {
  receive: Partial<Record<Feature, 1>>;
  send: Partial<Record<Feature, 1>>;
}

/** The features as a plugin declares them. A plugin may leave a direction out. */
export type DeclaredFeatures = { [Direction in keyof Features]?: Features[Direction] | undefined };

export interface MediaPart {
  type: (typeof MEDIA_TYPES)[number];
  mimeType: string;
  data: Uint8Array;
  name?: string | undefined;
  /** A caption, or what is said in a recording. */
  text?: string | undefined;
}

export type Part =
  | MediaPart
  | { type: "link"; url: string; title?: string | undefined }
  | { type: "quote"; text: string; messageId?: string | undefined }
  | { type: "mention"; id: string; displayName?: string | undefined };

export interface Conversation {
  id: string;
  kind: "group" | "direct";
  title?: string | undefined;
}

export interface ChannelMessage {
  type: "message";
  /** The event's id. Within a conversation, an event that is sent again with the same id takes effect once. */
  id: string;
  /** The platform's id of the message, which replies name. Default: `id`. */
  transportMessageId?: string | undefined;
  conversation: Conversation;
  sender: { id: string; displayName?: string | undefined; isBot?: boolean | undefined };
  text?: string | undefined;
  parts?: readonly Part[] | undefined;
  /** Milliseconds since 1970, a `Date`, or a date in ISO form. Default: now. */
  timestamp?: number | string | Date | undefined;
  /** The ids of those who are mentioned. */
  mentions?: readonly (string | { id: string })[] | undefined;
  replyToMessageId?: string | undefined;
}

export interface Ingested {
  /** The conversation's session. */
  session: string;
  /** What was done with the message. A repeated event gets the outcome of the original. */
  outcome: "woke" | "stored" | "command";
  duplicate: boolean;
}

export interface ChannelAction {
  /** The same at each attempt, so that a receiver can recognise a repeat. */
  id: string;
  conversationId: string;
  text: string;
  parts: Part[];
  replyToMessageId?: string | undefined;
}

export interface ChannelContext {
  /** Resolves once the message is stored. If this rejects, send the message again, unless it was refused as invalid. */
  ingest(message: ChannelMessage): Promise<Ingested>;
}

/** If `send` returns the platform's id of the message, Pier can recognise replies to it as replies to the bot. */
// biome-ignore lint/suspicious/noConfusingVoidType: a plugin's `send` need not return anything.
export type Sent = { transportMessageId?: string | undefined } | undefined | void;

export interface ChannelPlugin<Capabilities extends object = object> {
  apiVersion: typeof CHANNEL_PLUGIN_API_VERSION;
  id: string;
  /** Default, for each direction: text. */
  features?: DeclaredFeatures | undefined;
  /** For the application's own use. The model never gets a capability, unless a tool provider wraps it in a tool. */
  capabilities?: Capabilities | undefined;
  start(context: ChannelContext): void | Promise<void>;
  /** If this throws, Pier tries the send again, unless the error is an `UndeliverableError`. */
  send(action: ChannelAction, options: { signal: AbortSignal }): Sent | Promise<Sent>;
  stop(): void | Promise<void>;
  /** Answers `POST /channels/<id>` with JSON. The plugin must check who is calling. */
  receive?(request: { headers: IncomingHttpHeaders; body: Uint8Array }): Promise<object>;
}

export interface ToolProvider {
  /** Called whenever a conversation's agent is loaded. A result's `details.parts` can be sent to the chat. */
  tools?(where: {
    plugin: string;
    conversation: Conversation;
    session: string;
  }): readonly ToolDefinition[] | Promise<readonly ToolDefinition[]>;
  /** As in pi's mcp.json. */
  mcpServers?: Record<string, McpServerConfig> | undefined;
}

export type Activation = "mention" | "always" | "off";

export interface ChannelOptions {
  bot: { id: string; displayName: string; wakeWords?: readonly string[] | undefined };
  /** Each is a sender's id, or "plugin:id" if two platforms could have the same id. */
  operatorIds?: readonly string[] | undefined;
  /** Default: "mention". */
  defaultGroupActivation?: Activation | undefined;
  plugins: readonly ChannelPlugin[];
  toolProviders?: readonly ToolProvider[] | undefined;
  /** Which of pi's own tools a conversation may use. Default: none. */
  tools?: readonly string[] | undefined;
  /** Added to the system prompt. */
  instructions?: string | undefined;
  /** For new conversations. */
  model?: string | undefined;
  cwd?: string | undefined;
  /** In dollars, for each conversation. */
  spendingCap?: number | undefined;
  /** Default: 15 attempts. The first delay is one second, and each delay doubles, up to five minutes. */
  delivery?: { attempts?: number | undefined; firstDelay?: Duration | undefined } | undefined;
}
