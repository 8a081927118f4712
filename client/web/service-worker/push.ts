/** Shows each push as a notification, and opens its session on a tap. */

import type { PushMessage } from "../../../protocol/notify.ts";
import { APP_URL, appTabs, worker } from "./scope.ts";

worker.addEventListener("push", (event) => {
  if (event.data) event.waitUntil(show(event.data.json() as PushMessage));
});

worker.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(open(event.notification.tag));
});

/** Every push is shown, since a browser ends the subscription of a site that takes pushes in silence. */
async function show({ session, title, body, time, waiting }: PushMessage): Promise<void> {
  // The tag makes it replace the session's last notification, and `renotify` makes it alert again.
  const options = { body, tag: session, renotify: true, timestamp: time, icon: `${APP_URL}icon-192.png` };
  await worker.registration.showNotification(title, options);
  await worker.navigator.setAppBadge?.(waiting).catch(() => {});
}

/** A tab that shows another session is left alone, since it may be a guest's, whose token opens only that one. */
async function open(session: string): Promise<void> {
  const showsSession = ({ url }: WindowClient): boolean =>
    new URLSearchParams(url.split("#")[1]).get("session") === session;
  const tab = (await appTabs()).find(showsSession);
  await (tab ? tab.focus() : worker.clients.openWindow(`${APP_URL}#${new URLSearchParams({ session })}`));
}
