/** This browser's subscription to Web Push. */

import type { Pier } from "../../index.ts";
import { pushing, pushingText } from "./preferences.ts";
import { messageOf, toast } from "./toasts.ts";

/** False on plain HTTP, and on an iPhone outside an app on the Home Screen. */
export const CAN_PUSH =
  isSecureContext && "serviceWorker" in navigator && "PushManager" in window && "Notification" in window;

/** Asks the person for permission, and says whether it was given. */
export async function askForPush(): Promise<boolean> {
  const isAllowed = (await Notification.requestPermission()) === "granted";
  pushing.set(isAllowed);
  return isAllowed;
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
      .catch((error: unknown) => {
        if (pier.status !== "closed") toast(`Notifications are not reaching this device. ${messageOf(error)}`, "error");
      });
  };
  const stops = [pushing.subscribe(update), pushingText.subscribe(update)];
  if (pushing.get()) update();
  return () => {
    for (const stop of stops) stop();
  };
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
