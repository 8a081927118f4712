/** The page's side of the service worker. */

import type { Pier } from "../../index.ts";
import { LOCK_PREFIX, type ToPage, type ToWorker } from "../service-worker/messages.ts";
import { toast } from "../state/toasts.ts";

/** Browsers offer service workers only over HTTPS and on loopback. */
const HAS_SERVICE_WORKER = "serviceWorker" in navigator;

const MAIN_SCRIPT = document.querySelector<HTMLScriptElement>("script[type=module]")?.src;

/** Call this as the page starts. It tells the worker which release the tab runs, and downloads nothing. */
export function joinServiceWorker(): void {
  if (!HAS_SERVICE_WORKER) return;
  const untilTabCloses = (): Promise<never> => new Promise(() => {});
  navigator.locks.request(LOCK_PREFIX + MAIN_SCRIPT, { mode: "shared" }, untilTabCloses).catch(() => {});
  onMessage(({ type }) => {
    if (type === "signInNeeded") location.reload();
  });
}

/**
 * Installs the worker once the page is connected, so that its downloads do not delay a first visit. An upgrade ends
 * every connection, so each later connection looks for a new release.
 */
export function keepAppCurrent(pier: Pier): void {
  if (!HAS_SERVICE_WORKER) return;
  const updateIfLive = (): void => {
    // If the browser refuses, or the network fails again, the page works without the worker.
    if (pier.status === "live") update().catch(() => {});
  };
  pier.subscribe(updateIfLive);
  updateIfLive();

  onMessage((message) => {
    if (message.type !== "activated" || pier.status === "closed") return;
    sayConnected(navigator.serviceWorker.controller);
    if (message.script !== MAIN_SCRIPT) offerReload(pier);
  });
}

async function update(): Promise<void> {
  const registration = await navigator.serviceWorker.register("./service-worker.js");
  if (!registration.active) return;
  await registration.update();
  // A new worker is told when it has taken over. The old one would ask for files that the server no longer has.
  if (!registration.installing && !registration.waiting) sayConnected(registration.active);
}

function sayConnected(worker: ServiceWorker | null): void {
  worker?.postMessage({ type: "connected" } satisfies ToWorker);
}

function onMessage(listener: (message: ToPage) => void): void {
  navigator.serviceWorker.addEventListener("message", ({ data }) => listener(data as ToPage));
}

/** The page never reloads for a release by itself, since the person may be in a dialog or a terminal. */
function offerReload(pier: Pier): void {
  if (document.hidden) {
    document.addEventListener("visibilitychange", () => offerReload(pier), { once: true });
    return;
  }
  const take = (): void => {
    if (pier.outbox.view.every(({ saved }) => saved)) location.reload();
    else toast("Something that is pending is too large to outlast a reload. Reload once it has been sent.", "warning");
  };
  toast("Pier has been updated. This tab gets the new version when it is reloaded.", "info", { label: "Reload", take });
}
