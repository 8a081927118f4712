import { expect, test } from "vitest";
import { startSession } from "../support/pier.ts";
import { conversation, header, toJsonl } from "../support/session-files.ts";
import { ask } from "../support/views.ts";
import {
  describeInBrowser,
  goOffline,
  newProfile,
  openTab,
  queueRows,
  send,
  shows,
  startPage,
  status,
} from "../support/web/browser.ts";
import { startFront } from "../support/web/front.ts";
import { cachedPaths, refuseLazyParts, untilKept } from "../support/web/kept.ts";

/** Runs in the page, and keeps the text of every row that is ever drawn. */
function recordRows() {
  globalThis.rowsDrawn = new Set();
  const record = () => {
    for (const row of document.querySelectorAll("[data-row] p")) globalThis.rowsDrawn.add(row.textContent);
  };
  new MutationObserver(record).observe(document, { childList: true, subtree: true });
}

/** Returns a function that gives the text of the page's frames so far, in the direction that `event` names. */
function recordFrames(page, event) {
  const frames = [];
  page.on("websocket", (socket) => socket.on(event, ({ payload }) => frames.push(payload)));
  return () => frames.join("");
}

/** Keeps the page's views from loading until the returned function is called. */
async function holdViews(page) {
  const { promise: released, resolve: release } = Promise.withResolvers();
  await page.route(/assets\/views-/, (route) => released.then(() => route.continue()));
  return release;
}

describeInBrowser("opening the app", () => {
  test("a long session draws only the rows near its end, and loads no older page", async () => {
    const { host, client } = await startSession();
    const { session } = await client.import(toJsonl([header({ cwd: host.workspace }), ...conversation(200)]));
    const page = await (await newProfile()).newPage();
    await page.addInitScript(recordRows);
    const sent = recordFrames(page, "framesent");
    await page.goto(`${host.url}/#token=${host.token}&session=${session}`);
    await shows(page, "text 199");
    // The page asks for the alternatives to its items only after it has decided whether to load more.
    await expect.poll(sent).toContain("siblings");

    const rows = await page.evaluate(() => [...globalThis.rowsDrawn]);
    expect(rows).toContain("text 199");
    expect(rows).not.toContain("text 150");
    expect(sent()).not.toContain("history");
  });

  test("the snapshot arrives while the views are still loading", async () => {
    const { host, session } = await startSession();
    await ask(session, "Hello");
    const page = await (await newProfile()).newPage();
    const release = await holdViews(page);
    const received = recordFrames(page, "framereceived");
    await page.goto(`${host.url}/#token=${host.token}&session=${session.id}`, { waitUntil: "commit" });
    await expect.poll(received).toContain("echo: Hello");
    release();
    await shows(page, "echo: Hello");
  });

  test("the service worker's call to sign in is heard while the views are still loading", async () => {
    const { host } = await startSession();
    const page = await (await newProfile()).newPage();
    await holdViews(page);
    await page.goto(host.url, { waitUntil: "domcontentloaded" });
    const reloaded = page.waitForRequest((request) => request.isNavigationRequest());
    await page.evaluate(() => {
      navigator.serviceWorker.dispatchEvent(new MessageEvent("message", { data: { type: "signInNeeded" } }));
    });
    expect((await reloaded).url()).toBe(`${host.url}/`);
  });

  test("a pending prompt is given back if its link is refused while the views are still loading", async () => {
    const { client, session, proxy } = await startPage({ before: ({ session }) => ask(session, "Hello") });
    const { token, link } = await client.share(session.id, { role: "driver" });
    const address = `${proxy.url}/#session=${session.id}`;
    const page = await openTab(`${address}&token=${token}`, await newProfile({ expected: /401/ }));
    await untilKept(page, "echo: Hello");
    await goOffline({ proxy, page });
    await send(page, "An hour's thought");
    await queueRows(page).waitFor();
    await page.goto("about:blank");
    proxy.heal();

    // The page opens on what was kept only under a service worker, but a real one would serve the views at once.
    await page.addInitScript(() => Object.defineProperty(navigator.serviceWorker, "controller", { value: {} }));
    // The second failed attempt is reported, so by the third the client has opened on what was kept.
    let attempts = 0;
    await page.routeWebSocket(/ws$/, (socket) => {
      attempts++;
      return socket.close();
    });
    const release = await holdViews(page);
    await page.goto(address, { waitUntil: "commit" });
    await expect.poll(() => attempts).toBeGreaterThan(2);
    const refused = page.waitForEvent(
      "requestfinished",
      async (request) => (await request.response()).status() === 401,
    );
    await client.revoke(link.id);
    await refused;
    release();
    expect(await page.getByRole("textbox", { name: "This was not sent" }).inputValue()).toBe("An hour's thought");
  });

  test("a first visit downloads the main script once, for the page and the service worker", async () => {
    const { host } = await startSession();
    const front = await startFront({ "/": host });
    front.intercept = refuseLazyParts;
    const profile = await newProfile({ serviceWorkers: "allow", expected: /404|502/ });
    const page = await openTab(`${front.url}/#token=${host.token}`, profile);
    await status(page, "Live");
    const script = (await page.locator("script[type=module]").getAttribute("src")).slice(1);
    await expect.poll(async () => Object.values(await cachedPaths(page)).join()).toContain(script.slice(1));
    expect(front.requests.filter((path) => path === script)).toHaveLength(1);
  });
});
