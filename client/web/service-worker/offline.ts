/** Keeps the app's files, so that the page opens with no network and an open tab outlasts an upgrade. */

import { registerRoute } from "workbox-routing";
import {
  findStored,
  MAIN_SCRIPT,
  mayBeStored,
  removeUnusedReleases,
  storeAllFiles,
  storeEssentialFiles,
} from "./files.ts";
import type { ToPage, ToWorker } from "./messages.ts";
import { answerVisit } from "./page.ts";
import { appTabs, isAppPage, worker } from "./scope.ts";

/** Shared, so that several tabs do not download the same files. */
let downloading: Promise<void> | undefined;

// A request that matches neither route goes to the network untouched.
registerRoute(
  ({ request }) => request.mode === "navigate" && isAppPage(request.url),
  ({ event }) => answerVisit(event as FetchEvent),
);
registerRoute(
  ({ request }) => request.mode !== "navigate" && !isAppPage(request.url) && mayBeStored(request.url),
  async ({ request }) => (await findStored(request.url)) ?? fetch(request),
);

worker.addEventListener("install", (event) => {
  // Open tabs need not close first, since this worker serves their releases' files too.
  void worker.skipWaiting();
  event.waitUntil(storeEssentialFiles(event));
});

worker.addEventListener("activate", (event) => event.waitUntil(takeOver()));

worker.addEventListener("message", (event) => {
  if ((event.data as Partial<ToWorker> | null)?.type === "connected") event.waitUntil(catchUp(event));
});

async function takeOver(): Promise<void> {
  await worker.clients.claim();
  for (const tab of await appTabs()) tab.postMessage({ type: "activated", script: MAIN_SCRIPT } satisfies ToPage);
}

/** A step that fails, for lack of a network or of space, is tried again at a tab's next connection. */
async function catchUp(event: ExtendableEvent): Promise<void> {
  // A tab that was loaded with a forced reload has no worker until it is claimed.
  await Promise.allSettled([worker.clients.claim(), removeUnusedReleases()]);
  downloading ??= storeAllFiles(event).catch(() => {});
  await downloading;
  downloading = undefined;
}
