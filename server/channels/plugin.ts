/** The contract between Pier and a chat platform's plugin. */

import type { IncomingHttpHeaders } from "node:http";
import type { Duration } from "../../local/duration.ts";
import type { McpServerConfig, ToolDefinition } from "../agent/options.ts";

export const CHANNEL_PLUGIN_API_VERSION = 1;

export const MEDIA_TYPES = ["image", "audio", "voice", "video", "file"] as const;
export const FEATURES = ["text", ...MEDIA_TYPES, "link", "quote", "mention"] as const;
export type Feature = (typeof FEATURES)[number];

/** The version of each feature that a plugin has, in each direction. Every feature is at version 1. */
export interface Features {
  receive: Partial<Record<Feature, 1>>;
  send: Partial<Record<Feature, 1>>;
}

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
  /** The event's id. In one conversation it takes effect once. */
  id: string;
  /** The platform's id of the message, which replies name. Default: `id`. */
  transportMessageId?: string | undefined;
  conversation: Conversation;
  sender: { id: string; displayName?: string | undefined; isBot?: boolean | undefined };
  text?: string | undefined;
  parts?: readonly Part[] | undefined;
  /** Milliseconds since 1970, a date, or one in ISO form. Default: now. */
  timestamp?: number | string | Date | undefined;
  /** The ids of those who are mentioned. */
  mentions?: readonly (string | { id: string })[] | undefined;
  replyToMessageId?: string | undefined;
}

export interface Ingested {
  /** The conversation's session. */
  session: string;
  /** What came of it. A repeat of an event is told what came of the first. */
  outcome: "woke" | "stored" | "command";
  duplicate: boolean;
}

export interface ChannelAction {
  /** The same at each attempt, so that a receiver can tell a repeat. */
  id: string;
  conversationId: string;
  text: string;
  parts: Part[];
  replyToMessageId?: string | undefined;
}

export interface ChannelContext {
  /** Resolves once the message is stored. If it rejects with anything but a refusal of the message, send it again. */
  ingest(message: ChannelMessage): Promise<Ingested>;
}

/** With the platform's id of the message, Pier knows a reply to it for a reply to the bot. */
// biome-ignore lint/suspicious/noConfusingVoidType: a plugin's `send` need not return anything.
export type Sent = { transportMessageId?: string | undefined } | undefined | void;

export interface ChannelPlugin<Capabilities extends object = object> {
  apiVersion: typeof CHANNEL_PLUGIN_API_VERSION;
  id: string;
  features: Features;
  /** For the application's own use. The model never gets them, unless a tool provider wraps one. */
  capabilities?: Capabilities | undefined;
  start(context: ChannelContext): void | Promise<void>;
  /** What it throws is tried again, unless that is an `UndeliverableError`. */
  send(action: ChannelAction, options: { signal: AbortSignal }): Sent | Promise<Sent>;
  stop(): void | Promise<void>;
  /** Answers `POST /channels/<id>` with JSON. It must check who is calling. */
  receive?(request: { headers: IncomingHttpHeaders; body: Uint8Array }): Promise<object>;
}

/** Trying again cannot help. */
export class UndeliverableError extends Error {
  override readonly name = "UndeliverableError";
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
  /** A sender's id, or "plugin:id" where two platforms could have the same. */
  operatorIds?: readonly string[] | undefined;
  /** Default: "mention". */
  defaultGroupActivation?: Activation | undefined;
  plugins: readonly ChannelPlugin[];
  toolProviders?: readonly ToolProvider[] | undefined;
  /** Those of pi's own tools that conversations have. Default: none. */
  tools?: readonly string[] | undefined;
  /** Added to the system prompt. */
  instructions?: string | undefined;
  /** For new conversations. */
  model?: string | undefined;
  cwd?: string | undefined;
  /** In dollars, for each. */
  spendingCap?: number | undefined;
  /** Default: 15 attempts, the second after a second, and then twice as far apart up to five minutes. */
  delivery?: { attempts?: number | undefined; firstDelay?: Duration | undefined } | undefined;
}
