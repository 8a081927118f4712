/** A channel for a bridge in any language: JSON over HTTP, signed in both directions. */

import { timingSafeEqual } from "node:crypto";
import { messageOf, PierError } from "../../protocol/errors.ts";
import { fromBase64 } from "../common/bytes.ts";
import { misconfigured } from "../common/errors.ts";
import { SHORTEST_SECRET } from "../common/secrets.ts";
import { postSigned, sign } from "../outbox/signed-post.ts";
import { defineChannelPlugin } from "./options.ts";
import {
  CHANNEL_PLUGIN_API_VERSION,
  type ChannelAction,
  type ChannelContext,
  type ChannelMessage,
  type ChannelPlugin,
  type DeclaredFeatures,
  type Features,
  type Sent,
} from "./plugin.ts";

const TOLERANCE_SECONDS = 5 * 60;

export interface WebhookOptions {
  id: string;
  /** Where replies are posted. */
  url: string;
  secret: string;
  /** Default: text in both directions, and mentions in incoming messages. */
  features?: DeclaredFeatures | undefined;
}

export function webhookChannel({ id, url, secret, features }: WebhookOptions): ChannelPlugin & { features: Features } {
  const target = URL.parse(url);
  if (!target || !/^https?:$/.test(target.protocol) || target.username) {
    throw misconfigured(`Bad webhook ${id}: url must be an http or https URL, with no user in it.`);
  }
  if (!(secret?.length >= SHORTEST_SECRET))
    throw misconfigured(`Bad webhook ${id}: secret must have at least ${SHORTEST_SECRET} characters.`);

  let context: ChannelContext;
  return defineChannelPlugin({
    apiVersion: CHANNEL_PLUGIN_API_VERSION,
    id,
    features: withDefaults(features),
    start(given) {
      context = given;
    },
    stop() {},
    send: (action, { signal }) => post(target, secret, action, signal),
    async receive({ headers, body }) {
      verify(secret, String(headers["pier-timestamp"] ?? ""), String(headers["pier-signature"] ?? ""), body);
      return context.ingest(parse(body));
    },
  } satisfies ChannelPlugin);
}

/** Keeps any other field, so that a misspelt direction is refused when the plugin is checked. */
function withDefaults(features: DeclaredFeatures | undefined): Features {
  return { ...features, receive: features?.receive ?? { text: 1, mention: 1 }, send: features?.send ?? { text: 1 } };
}

function verify(secret: string, timestamp: string, signature: string, body: Uint8Array): void {
  const [given, right] = [Buffer.from(signature.toLowerCase()), Buffer.from(sign(secret, timestamp, body))];
  if (given.length !== right.length || !timingSafeEqual(given, right)) {
    const recipe = 'v1= and the hex of the HMAC-SHA256 of the Pier-Timestamp header, ".", and the body';
    throw new PierError("bad_signature", `The Pier-Signature header must be ${recipe}.`);
  }
  if (!(Math.abs(Date.now() / 1000 - Number(timestamp)) <= TOLERANCE_SECONDS)) {
    const advice = `must be the time in seconds since 1970, within ${TOLERANCE_SECONDS} of the server's`;
    throw new PierError("stale_timestamp", `The Pier-Timestamp header ${advice}.`);
  }
}

/** Treats null as absent, since many languages write null for a field that is not set. */
function parse(body: Uint8Array): ChannelMessage {
  try {
    return JSON.parse(new TextDecoder().decode(body), (name, value: unknown) =>
      name === "data" && typeof value === "string" ? fromBase64(value) : (value ?? undefined),
    );
  } catch (error) {
    throw error instanceof PierError
      ? error
      : new PierError("invalid_request", `The body is not JSON: ${messageOf(error)}`);
  }
}

async function post(url: URL, secret: string, action: ChannelAction, signal: AbortSignal): Promise<Sent> {
  const parts = action.parts.map((part) =>
    "data" in part ? { ...part, data: Buffer.from(part.data).toString("base64") } : part,
  );
  const message = { ...action, parts };
  return (await postSigned({ name: "The bridge", url, secret }, message, signal)) as Sent;
}
