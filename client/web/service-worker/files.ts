/** The app's files, in one cache for each release. Only files that the build lists are ever stored. */

import { CacheFirst } from "workbox-strategies";
import { LOCK_PREFIX } from "./messages.ts";
import { APP_URL, appTabs, worker } from "./scope.ts";

/** Filled in by `vite-plugin.js`. The paths are relative to the app's address. */
declare const RELEASE: {
  /** Changes whenever any file does. */
  id: string;
  script: string;
  /** What the page needs in order to open. */
  essential: string[];
  /** What the page loads on demand. */
  lazy: string[];
};

const { id, script, essential, lazy } = RELEASE;

/** The name includes the path, because several servers can share an origin. */
const CACHE_PREFIX = `pier ${new URL(APP_URL).pathname} `;
const CACHE = CACHE_PREFIX + id;

/** An answer may vary by Origin, which the page's requests send and the worker's do not. */
const MATCHING = { ignoreVary: true };

export const MAIN_SCRIPT = addressOf(script);

const downloads = new CacheFirst({
  cacheName: CACHE,
  matchOptions: MATCHING,
  plugins: [
    {
      async fetchDidSucceed({ request, response }) {
        if (await isExpectedFile(request, response)) return response;
        throw new Error(`The answer for ${request.url} is not this release's file.`);
      },
    },
  ],
});

export function storeEssentialFiles(event: ExtendableEvent): Promise<void> {
  return store(essential, event);
}

/** Downloads only what is missing, so it continues a download that was cut short. */
export function storeAllFiles(event: ExtendableEvent): Promise<void> {
  return store([...essential, ...lazy], event);
}

/** Whether the address can be a file of this release, or an asset of an earlier one. */
export function mayBeStored(address: string): boolean {
  return address.startsWith(addressOf("assets/")) || essential.map(addressOf).includes(address);
}

/** Looks in this release's cache and then in the others. Finds nothing if the storage fails. */
export async function findStored(address: string): Promise<Response | undefined> {
  try {
    for (const cacheName of [CACHE, ...(await otherCaches())]) {
      const response = await caches.match(address, { ...MATCHING, cacheName });
      if (response) return response;
    }
  } catch {
    // The caller asks the server instead.
  }
  return undefined;
}

export async function removeUnusedReleases(): Promise<void> {
  const others = await otherCaches();
  // One of the other caches belongs to the next release.
  if (worker.registration.installing || worker.registration.waiting) return;

  const tabs = await appTabs();
  const scripts = await scriptsInUse();
  // A tab that is still loading has no lock yet, and may need any release.
  if (scripts.length < tabs.length) return;

  for (const cacheName of others) {
    const found = await Promise.all(scripts.map((address) => caches.match(address, { ...MATCHING, cacheName })));
    const isNeeded = found.some((response, index) => response && scripts[index] !== MAIN_SCRIPT);
    if (!isNeeded) await caches.delete(cacheName);
  }
}

/** Takes one file at a time, which leaves the connection free for the page. */
async function store(paths: string[], event: ExtendableEvent): Promise<void> {
  for (const path of paths) {
    await Promise.all(downloads.handleAll({ request: addressOf(path), event }));
  }
}

/** A proxy may answer with its sign-in page, and a server that was just upgraded with another release's page. */
async function isExpectedFile(request: Request, response: Response): Promise<boolean> {
  if (response.status !== 200 || response.redirected) return false;
  if (request.url === APP_URL) return (await response.clone().text()).includes(script);
  return !response.headers.get("content-type")?.startsWith("text/html");
}

async function otherCaches(): Promise<string[]> {
  const names = await caches.keys();
  return names.filter((name) => name.startsWith(CACHE_PREFIX) && name !== CACHE);
}

/** The address of each tab's main script. */
async function scriptsInUse(): Promise<string[]> {
  const { held = [] } = await navigator.locks.query();
  const names = held.map(({ name = "" }) => name);
  const ofThisApp = names.filter((name) => name.startsWith(LOCK_PREFIX + addressOf("assets/")));
  return ofThisApp.map((name) => name.slice(LOCK_PREFIX.length));
}

function addressOf(path: string): string {
  return new URL(path, APP_URL).href;
}
