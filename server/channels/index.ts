/** `pi-pier/channels`: what a chat platform's plugin needs. */

export { UndeliverableError } from "../outbox/errors.ts";
export { defineChannelPlugin } from "./options.ts";
export {
  type Activation,
  CHANNEL_PLUGIN_API_VERSION,
  type ChannelAction,
  type ChannelContext,
  type ChannelMessage,
  type ChannelOptions,
  type ChannelPlugin,
  type Conversation,
  type DeclaredFeatures,
  type Features,
  type Ingested,
  type MediaPart,
  type Part,
  type ToolProvider,
} from "./plugin.ts";
export { type WebhookOptions, webhookChannel } from "./webhook.ts";
