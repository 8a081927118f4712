import { expect, test } from "vitest";
import { startSession } from "../../support/pier.ts";
import { say } from "../../support/services/model.ts";
import { SOAKING } from "../../support/soak.ts";
import { ask, lines } from "../../support/views.ts";
import {
  button,
  describeInBrowser,
  newProfile,
  openTab,
  promptBox,
  queueRows,
  shows,
  status,
} from "../../support/web/browser.ts";
import { countAppFiles, isLazyPart, startFront } from "../../support/web/front.ts";
import { cachedPaths, cacheNames, refuseLazyParts, startKept } from "../../support/web/kept.ts";

const mainScript = (page) => page.locator("script[type=module]").getAttribute("src");
const cacheSizes = async (page) => Object.values(await cachedPaths(page)).map((paths) => paths.length);
const wake = (page) => page.evaluate(() => dispatchEvent(new Event("online")));
const SLOWLY = { interval: 250 };

const toSignIn = (_incoming, outgoing) => outgoing.writeHead(302, { location: "/login" }).end();

describeInBrowser("the service worker", () => {
  test("a tab stays whole through an upgrade, and a reload has the new release and the draft", {
    timeout: 120_000,
  }, async () => {
    const { model, host, session } = await startSession();
    model.reply(say("```json\ntrue\n```"));
    await ask(session, "Some code");
    const front = await startFront({ "/pier/": host });
    const app = `${front.url}/pier/`;
    // The highlighter starts before there is a service worker, as it can on a first visit.
    front.intercept = ({ url }, outgoing) => url.endsWith("service-worker.js") && outgoing.writeHead(502).end();
    const context = await newProfile({ serviceWorkers: "allow", expected: /404|502/ });
    const page = await openTab(`${app}#token=${host.token}&session=${session.id}`, context);
    await page.locator(".line span[style*=constant]").waitFor();
    front.intercept = undefined;
    front.heal();
    await expect.poll(() => cacheSizes(page), SLOWLY).toEqual([countAppFiles()]);
    const cdp = await context.newCDPSession(page);
    await cdp.send("Network.clearBrowserCache");
    await promptBox(page).fill("Half a thought");

    if (!SOAKING) front.intercept = refuseLazyParts;
    front.upgrade();
    await page.getByText("Pier has been updated.").waitFor();
    const sizeOfNewer = SOAKING ? countAppFiles() : expect.any(Number);
    await expect.poll(() => cacheSizes(page), SLOWLY).toEqual([countAppFiles(), sizeOfNewer]);
    const newer = await openTab(`${app}#new`, context);
    await status(newer, "Live");
    expect([await mainScript(page), await mainScript(newer)]).toEqual([
      expect.stringContaining("assets/index-"),
      expect.stringContaining("assets/r1-index-"),
    ]);
    await newer.close();
    if (SOAKING) {
      front.upgrade();
      await expect.poll(async () => (await cacheNames(page)).join(), SLOWLY).toMatch(/^(?!.*r1-).*r2-/);
    }

    model.reply(say("$x^2$\n\n```rust\nfn main() {}\n```"));
    await ask(session, "Go");
    await page.locator(".katex").waitFor();
    await page.locator(".line span[style*=keyword]").first().waitFor();
    await button(page, "Terminals").click();
    await page.locator(".xterm").waitFor();
    await button(page, "Review").click();
    await page.locator(".review").waitFor();
    await page.keyboard.press("Escape");
    expect(await promptBox(page).inputValue()).toBe("Half a thought");

    front.fail();
    await status(page, "Reconnecting");
    await promptBox(page).press("Enter");
    await queueRows(page).getByText("Half a thought").waitFor();
    await promptBox(page).fill("The other half");
    await page.reload();
    await queueRows(page).getByText("Half a thought").waitFor();
    expect(await mainScript(page)).toContain(`assets/r${front.release}-index-`);
    expect(await promptBox(page).inputValue()).toBe("The other half");

    front.heal();
    await wake(page);
    await shows(page, "echo: Half a thought");
    await expect.poll(() => cacheNames(page), SLOWLY).toEqual([expect.stringContaining(`release-r${front.release}-`)]);
    expect(lines(session).filter((line) => line === "user: Half a thought")).toHaveLength(1);
  });

  test("it stores only the app's own files, after the page is usable, and leaves other apps alone", async () => {
    const { host, session, front, context, page } = await startKept();
    const beforeWorker = front.requests.slice(0, front.requests.indexOf("/service-worker.js"));
    expect(beforeWorker.filter(isLazyPart)).toEqual([]);
    const { headers } = await fetch(`${host.url}/service-worker.js`);
    expect([headers.get("cache-control"), headers.get("etag")]).toEqual(["no-cache", null]);

    Object.assign(front.pages, { "/other/": "<h1>First</h1>", "/assets/other.txt": "First" });
    const other = await openTab(`${front.url}/other/`, context);
    const read = (path) =>
      other.evaluate(
        async ([path, token]) => (await fetch(path, { headers: { authorization: `Bearer ${token}` } })).text(),
        [path, host.token],
      );
    await other.evaluate(async () => (await caches.open("other app")).add("/other/"));
    expect([await read("/assets/other.txt"), await read("/api/sessions")]).toEqual([
      "First",
      expect.stringContaining(session.id),
    ]);
    Object.assign(front.pages, { "/other/": "<h1>Second</h1>", "/assets/other.txt": "Second" });
    await other.reload();
    expect([await other.locator("h1").textContent(), await read("/assets/other.txt")]).toEqual(["Second", "Second"]);

    front.upgrade();
    await button(page, "Reload").click();
    await expect.poll(() => mainScript(page).catch(String)).toContain("r1-index-");
    await expect.poll(() => cacheNames(page), SLOWLY).toEqual(["other app", expect.stringContaining("release-r1-")]);
    const [, own] = Object.values(await cachedPaths(page));
    expect(own.filter((path) => !/^\/(assets\/r1-.*|icon.*|manifest\.webmanifest)?$/.test(path))).toEqual([]);
  });

  test.runIf(SOAKING)(
    "a proxy's sign-in page is reached, even if it is slow to redirect, and is never stored",
    async () => {
      const { front, app, page } = await startKept();
      front.pages["/login"] = "<h1>Sign in to the proxy</h1>";
      const signIn = page.getByRole("heading", { name: "Sign in to the proxy" });

      // The proxy's session ends just as a new release is being stored.
      const { intercept } = front;
      front.intercept = (incoming, outgoing) => incoming.url === "/" && toSignIn(incoming, outgoing);
      await page.evaluate(async () => {
        const registration = await navigator.serviceWorker.ready;
        registration.onupdatefound = () => {
          globalThis.next = registration.installing;
        };
      });
      front.upgrade();
      await page.waitForFunction(() => globalThis.next?.state === "redundant");
      front.intercept = intercept;
      front.fail();
      await page.reload();
      await shows(page, "echo: Kept words");

      front.fail(toSignIn);
      await page.reload();
      await signIn.waitFor();

      const held = [];
      front.fail((incoming, outgoing) => incoming.url === "/" && held.push(outgoing));
      await page.goto(app);
      await shows(page, "echo: Kept words");
      front.failure = toSignIn;
      toSignIn(undefined, held[0]);
      await signIn.waitFor();
    },
  );
});
