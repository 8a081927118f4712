/** Web Push: the server's key, the subscriptions, and the encrypted message. */

import { ECDH, generateKeyPairSync } from "node:crypto";
import { PierError } from "../../protocol/errors.ts";
import type { PushMessage, Subscription } from "../../protocol/notify.ts";
import { isLoopback } from "../../protocol/reach.ts";
import { isLimited } from "../access/member.ts";
import type { Principal } from "../access/principal.ts";
import type { PushService, Services } from "../commands/caller.ts";
import { hash } from "../common/bytes.ts";
import { storageFailed } from "../common/errors.ts";
import { errorForStatus, UndeliverableError } from "../outbox/errors.ts";
import { issuerFor } from "../store/devices.ts";
import type { StoredSubscription, Subscriber } from "../store/subscriptions.ts";
import { assertPublicHost, PrivateAddress, post } from "./https.ts";

/** An older notification is of no use, so neither Pier nor the push service keeps it. */
export const LIFETIME_MS = 24 * 60 * 60_000;

/** A push service wants a way to contact the sender. Apple's refuses one that names localhost. */
const NO_CONTACT = "mailto:pier@example.com";

const AUTH_BYTES = 16;
const PUBLIC_KEY_BYTES = 65;

interface VapidKeys {
  publicKey: string;
  privateKey: string;
}

export class WebPush implements PushService {
  constructor(private readonly services: Services) {}

  async publicKey(): Promise<string> {
    return (await this.keys()).publicKey;
  }

  async subscribe(principal: Principal, subscription: Subscription): Promise<void> {
    const { store, clock } = this.services;
    const subscriber = await subscriberOf(principal);
    const url = URL.parse(subscription.endpoint);
    if (url?.protocol !== "https:" || url.username || url.password) {
      throw new PierError("invalid_request", "The endpoint must be an https URL, with no user in it.");
    }
    if (!principal.owner) assertPublicHost(url);
    assertKeys(subscription.keys);
    await store
      .putSubscription(idOf(subscriber, subscription.endpoint), subscriber, subscription, clock.now())
      .catch(storageFailed);
  }

  async unsubscribe(principal: Principal, endpoint: string): Promise<void> {
    await this.services.store.removeSubscription(idOf(await subscriberOf(principal), endpoint)).catch(storageFailed);
  }

  /** Those whose tokens still open the session. A browser that holds several tokens counts once. */
  async subscriptionsTo(session: string, only?: string): Promise<StoredSubscription[]> {
    const { store, clock, tokens } = this.services;
    const issuer = await tokens.devices.issuer.fingerprint();
    const all = await store.subscriptions({ session, issuer, now: clock.now() }, only);
    return all.filter(({ endpoint }, index) => all.findIndex((other) => other.endpoint === endpoint) === index);
  }

  async send(subscription: StoredSubscription, message: PushMessage, signal: AbortSignal): Promise<void> {
    const { base, store } = this.services;
    const { generateRequestDetails } = await import("web-push");
    const subject = base?.startsWith("https:") && !isLoopback(base) ? base : NO_CONTACT;
    const { headers, body } = generateRequestDetails(subscription, JSON.stringify(message), {
      vapidDetails: { subject, ...(await this.keys()) },
      TTL: LIFETIME_MS / 1000,
      urgency: message.type === "finished" ? "normal" : "high",
      // While the device is offline, the push service keeps only the newest message of a topic.
      topic: hash(message.session),
    });

    const end = async (reason: string): Promise<never> => {
      await store.removeSubscription(subscription.id);
      throw new UndeliverableError(`The subscription has ended. ${reason}`);
    };
    const request = { headers, body, signal, publicOnly: (subscription.link ?? subscription.user) !== null };
    const { status, retryAfter } = await post(new URL(subscription.endpoint), request).catch((error: unknown) =>
      error instanceof PrivateAddress ? end(error.message) : Promise.reject(error),
    );
    if (status === 404 || status === 410) await end("The push service says that it is gone.");
    if (status < 200 || status > 299) throw errorForStatus("The push service", status, retryAfter);
  }

  private async keys(): Promise<VapidKeys> {
    return JSON.parse(await this.services.store.secret("vapid", makeKeys).catch(storageFailed)) as VapidKeys;
  }
}

async function subscriberOf({ link, owner, member }: Principal): Promise<Subscriber> {
  if (link) return { link: link.id };
  if (owner) return { issuer: await owner.issuer.fingerprint(), device: owner.device?.id };
  if (member && isLimited(member)) {
    throw new PierError("invalid_request", "A token with limits gets no notifications. Sign this device in instead.");
  }
  if (member?.device) return { issuer: issuerFor(member.user.id), device: member.device.id };
  // Pier could not tell when such a user's access ends.
  throw new PierError(
    "invalid_request",
    "Notifications need one of Pier's own tokens, and you were signed in by another app.",
  );
}

/** A person has one subscription for each browser, which belongs to whichever token renewed it last. */
function idOf(subscriber: Subscriber, endpoint: string): string {
  return hash(JSON.stringify(["link" in subscriber ? subscriber.link : subscriber.issuer, endpoint]));
}

function assertKeys({ p256dh, auth }: Subscription["keys"]): void {
  const point = Buffer.from(p256dh, "base64url");
  if (point.length === PUBLIC_KEY_BYTES && isOnCurve(point) && Buffer.from(auth, "base64url").length === AUTH_BYTES)
    return;
  throw new PierError("invalid_request", "The keys must be those of the browser's subscription, as base64url.");
}

function isOnCurve(point: Buffer): boolean {
  try {
    ECDH.convertKey(point, "prime256v1");
    return true;
  } catch {
    return false;
  }
}

/** Made without web-push, which takes long to load, so that a guest's request for the key stays cheap. */
function makeKeys(): string {
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "prime256v1" });
  const { x = "", y = "", d = "" } = privateKey.export({ format: "jwk" });
  // The first byte marks an uncompressed point.
  const point = Buffer.concat([Buffer.of(4), Buffer.from(x, "base64url"), Buffer.from(y, "base64url")]);
  return JSON.stringify({ publicKey: point.toString("base64url"), privateKey: d } satisfies VapidKeys);
}
