import { expect, test } from "vitest";
import { startSession } from "../support/pier.ts";
import { conversation, header, toJsonl } from "../support/session-files.ts";
import { describeInBrowser, newProfile, openTab, shows, status } from "../support/web/browser.ts";
import { startFront } from "../support/web/front.ts";
import { cachedPaths, refuseLazyParts } from "../support/web/kept.ts";

/** Runs in the page, and keeps the text of every row that is ever drawn. */
function recordRows() {
  globalThis.rowsDrawn = new Set();
  const record = () => {
    for (const row of document.querySelectorAll("[data-row] p")) globalThis.rowsDrawn.add(row.textContent);
  };
  new MutationObserver(record).observe(document, { childList: true, subtree: true });
}

describeInBrowser("opening the app", () => {
  test("a long session draws only the rows near its end, and loads no older page", async () => {
    const { host, client } = await startSession();
    const { session } = await client.import(toJsonl([header({ cwd: host.workspace }), ...conversation(200)]));
    const page = await (await newProfile()).newPage();
    await page.addInitScript(recordRows);
    let sent = "";
    page.on("websocket", (socket) =>
      socket.on("framesent", ({ payload }) => {
        sent += payload;
      }),
    );
    await page.goto(`${host.url}/#token=${host.token}&session=${session}`);
    await shows(page, "text 199");
    // The page asks for the alternatives to its items only after it has decided whether to load more.
    await expect.poll(() => sent).toContain("siblings");

    const rows = await page.evaluate(() => [...globalThis.rowsDrawn]);
    expect(rows).toContain("text 199");
    expect(rows).not.toContain("text 150");
    expect(sent).not.toContain("history");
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
