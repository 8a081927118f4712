import type { Pier } from "../../index.ts";
import { showBadge } from "./badge.ts";
import { signOut } from "./credentials.ts";
import { closeNotifications, unsubscribe } from "./push.ts";

/** How long the server gets to hear of it. The browser forgets everything in any case. */
const PATIENCE_MS = 2000;

/** Ends this browser's notifications and, if it is a paired device, its token. Then it forgets what it has stored. */
export async function signOutHere(pier: Pier): Promise<void> {
  const endAccess = async (): Promise<void> => {
    await unsubscribe(pier).catch(() => {});
    if (pier.access.role === "owner" && pier.status === "live") await pier.devices.signOut();
  };
  showBadge(0);
  const outOfPatience = new Promise((resolve) => setTimeout(resolve, PATIENCE_MS));
  await Promise.race([Promise.allSettled([endAccess(), closeNotifications()]), outOfPatience]);
  await signOut();
}
