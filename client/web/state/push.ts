/** This browser's subscription to Web Push. */

import { type Pier, PierError } from "../../index.ts";
import { notifying, pushing, pushingText } from "./preferences.ts";
import { messageOf, toast } from "./toasts.ts";

/** False on plain HTTP, and on an iPhone outside an app on the Home Screen. */
export const CAN_PUSH =
  isSecureContext && "serviceWorker" in navigator && "PushManager" in window && "Notification" in window;

export async function askPermission(): Promise<boolean> {
  return (await Notification.requestPermission()) === "granted";
}

/**
 * Keeps the server's subscription in step with the preferences. It is sent again at every visit, since the browser may
 * have replaced it, and the token may be a new one.
 */
export function followPushPreferences(pier: Pier): () => void {
  if (!CAN_PUSH) return () => {};
  let latest = Promise.resolve();
  const update = (): void => {
    // One at a time, so that the last choice is the one that holds.
    latest = latest
      .then(() => (pushing.get() ? subscribe(pier) : unsubscribe(pier)))
      .catch((error: unknown) => (pier.status === "closed" ? undefined : reportFailure(error)));
  };
  const stops = [pushing.subscribe(update), pushingText.subscribe(update)];
  if (pushing.get()) update();
  return () => {
    for (const stop of stops) stop();
  };
}

/** A browser with no push service, and a server that takes none from this person, would refuse at every visit. */
function reportFailure(error: unknown): void {
  const isLasting = error instanceof DOMException || (error instanceof PierError && error.code === "invalid_request");
  if (!isLasting || !pushing.get()) {
    toast(`Notifications could not be set up. ${messageOf(error)}`, "error");
    return;
  }
  pushing.set(false);
  notifying.set(true);
  toast(`This browser gets no push (${messageOf(error)}). An open tab of Pier will notify you instead.`, "warning");
}

export async function unsubscribe(pier: Pier): Promise<void> {
  const subscription = await (await ownRegistration())?.pushManager.getSubscription();
  if (!subscription) return;
  // Either is enough, so neither waits for the other. The browser's also ends what its other tokens subscribed to.
  await Promise.any([pier.push.unsubscribe(subscription.endpoint), subscription.unsubscribe()]);
}

/** Removes the notifications of one session, or of all. */
export async function closeNotifications(session?: string): Promise<void> {
  const shown = await (await ownRegistration())?.getNotifications(session === undefined ? {} : { tag: session });
  for (const notification of shown ?? []) notification.close();
}

/** A registration with a wider scope belongs to another app on the same origin. */
async function ownRegistration(): Promise<ServiceWorkerRegistration | undefined> {
  const registration = CAN_PUSH ? await navigator.serviceWorker.getRegistration() : undefined;
  return registration?.scope === new URL(".", location.href).href ? registration : undefined;
}

async function subscribe(pier: Pier): Promise<void> {
  // The person has withdrawn the permission in the browser's own settings.
  if (Notification.permission !== "granted") return pushing.set(false);
  const applicationServerKey = await pier.push.publicKey();
  // Unlike `ready`, this rejects if the browser allows no worker, as with a certificate that it does not trust.
  await navigator.serviceWorker.register("./service-worker.js");
  const { pushManager } = await navigator.serviceWorker.ready;
  const options = { userVisibleOnly: true, applicationServerKey };
  const subscription = await pushManager.subscribe(options).catch(async (error: unknown) => {
    // The browser holds a subscription for another key, as after the server's data was replaced.
    if (!(error instanceof DOMException) || error.name !== "InvalidStateError") throw error;
    await (await pushManager.getSubscription())?.unsubscribe();
    return pushManager.subscribe(options);
  });
  const { p256dh = "", auth = "" } = subscription.toJSON().keys ?? {};
  await pier.push.subscribe({ endpoint: subscription.endpoint, keys: { p256dh, auth }, withText: pushingText.get() });
}
