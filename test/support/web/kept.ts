/** Opens the app with its service worker, and reads what the browser has kept. */

import { globSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { ROOT } from "../files.ts";
import { startSession } from "../pier.ts";
import { ask } from "../views.ts";
import { newProfile, openTab, shows } from "./browser.ts";
import { isLazyPart, startFront } from "./front.ts";

/** Chromium logs each answer with such a status, and these tests bring them about. */
const REFUSALS = /status of (401|404|502)/;

/**
 * A session with one turn, and its owner's tab, under `base` behind a proxy. The worker's download of the lazy parts
 * would only cost time, so they are refused.
 */
export async function startKept({ base = "/" } = {}) {
  const world = await startSession();
  await ask(world.session, "Kept words");
  const servers = { [base]: world.host };
  const front = await startFront(servers);
  front.intercept = refuseLazyParts;
  const app = front.url + base;
  const context = await newProfile({ serviceWorkers: "allow", expected: REFUSALS });
  const page = await openTab(`${app}#token=${world.host.token}&session=${world.session.id}`, context);
  await shows(page, "echo: Kept words");
  await untilControlled(page);
  await untilKept(page, "echo: Kept words");
  return { ...world, servers, front, app, context, page };
}

export function refuseLazyParts({ url }, outgoing) {
  const isLazy = isLazyPart(url);
  if (isLazy) outgoing.writeHead(404).end();
  return isLazy;
}

export function untilControlled(page) {
  return page.waitForFunction(
    () => navigator.serviceWorker.controller?.scriptURL === new URL("service-worker.js", location.href).href,
  );
}

/** The worker downloads the lazy parts one by one. Until it has them all, a page that opens offline may lack one. */
export function untilAllPartsKept(page) {
  const parts = globSync("assets/*.{js,css,woff2}", { cwd: join(ROOT, "dist/web") }).map((path) => `/${path}`);
  const missing = async () => new Set(parts).difference(new Set(Object.values(await cachedPaths(page)).flat()));
  return expect.poll(missing, { interval: 250, timeout: 90_000 }).toEqual(new Set());
}

export function untilKept(page, text) {
  return expect.poll(() => keptText(page), { interval: 50 }).toContain(text);
}

export async function keptText(page) {
  return JSON.stringify(await keptRecords(page));
}

/** Every record in the database of the page's server. */
export async function keptRecords(page) {
  return recordsIn(page, `pier ${await page.evaluate(() => location.pathname)} kept`, "kept");
}

export function recordsIn(page, databaseName, storeName) {
  return page.evaluate(
    async ([name, store]) => {
      const result = (request) =>
        new Promise((resolve, reject) => {
          request.onsuccess = () => resolve(request.result);
          request.onerror = () => reject(request.error);
        });
      if (!(await indexedDB.databases()).some((known) => known.name === name)) return [];
      const database = await result(indexedDB.open(name));
      const records = await result(database.transaction(store).objectStore(store).getAll());
      database.close();
      return records;
    },
    [databaseName, storeName],
  );
}

export function cacheNames(page) {
  return page.evaluate(() => caches.keys());
}

/**
 * The paths in each cache of the page's origin, by the cache's name. Do not call this while a cache may be deleted, since
 * opening that cache would make it again.
 */
export function cachedPaths(page) {
  return page.evaluate(async () => {
    const found = {};
    for (const name of await caches.keys()) {
      const requests = await (await caches.open(name)).keys();
      found[name] = requests.map(({ url }) => url.slice(location.origin.length));
    }
    return found;
  });
}
