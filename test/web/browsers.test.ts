import { existsSync, globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { launch } from "puppeteer-core";
import { expect, onTestFinished, test } from "vitest";
import { ROOT, temporaryDirectory } from "../support/files.ts";
import { startSession } from "../support/pier.ts";
import { bash, say } from "../support/services/model.ts";
import { findProgram } from "../support/services/programs.ts";
import { SOAKING } from "../support/soak.ts";
import { ask } from "../support/views.ts";
import { button, describeInBrowser, send, shows, startPage, status } from "../support/web/browser.ts";
import { untilAllPartsKept, untilKept } from "../support/web/kept.ts";
import { NEWER_APIS, removeApis } from "../support/web/newer-apis.ts";

const POLYFILLED = ["URL.parse", "URL.canParse", "AbortSignal.any"];
const REPLY = "A [link](https://example.com) and $x^2$.\n\n```ts\nconst a = 1;\n```";

function read(patterns, exclude = []) {
  return globSync(patterns, { cwd: ROOT, exclude }).map((path) => [path, readFileSync(join(ROOT, path), "utf8")]);
}

test("the source names no class or static function that the oldest browsers lack", () => {
  expect(NEWER_APIS).toEqual(expect.arrayContaining([...POLYFILLED, "Map.groupBy", "Promise.withResolvers"]));
  const newer = new Set(NEWER_APIS).difference(new Set(POLYFILLED));
  const found = read(["{client,protocol}/**/*.{ts,tsx}"], ["client/cli", "client/extension"]).flatMap(
    ([path, text]) => {
      const code = text.replace(/^\s*(\/\/|\/?\*).*/gm, "");
      const names = code.match(/\b[A-Z]\w+\.\w+|(?<=\bnew )\w+/g) ?? [];
      const isOwn = (name) => new RegExp(`(class|import) [^;]*\\b${name}\\b`).test(code);
      return names.filter((name) => newer.has(name) && !isOwn(name)).map((name) => `${path}: ${name}`);
    },
  );
  expect(found).toEqual([]);
});

test("the built style sheets have no nesting and no light-dark()", () => {
  const sheets = read(["dist/web/assets/*.css"]);
  expect(sheets.length).toBeGreaterThan(0);
  expect(sheets.filter(([, text]) => /light-dark\(|&/.test(text)).map(([path]) => path)).toEqual([]);
});

describeInBrowser("in a Chromium without what the oldest browsers lack", () => {
  test("a prompt, an approval, links, maths, highlighting and reconnecting work", async () => {
    const { model, host, context, page } = await startPage({
      server: { approvals: "ask" },
      profile: { expected: /50[23]/ },
    });
    const removal = `(${removeApis})(${JSON.stringify(NEWER_APIS)});`;
    await context.addInitScript(removal);
    await context.route(/highlighter\.worker/, async (route) => {
      const response = await route.fetch();
      await route.fulfill({ contentType: "text/javascript", body: removal + (await response.text()) });
    });
    await page.reload();
    expect(await page.evaluate(() => [typeof Map.groupBy, typeof [].values().map])).toEqual(["undefined", "undefined"]);

    model.reply(bash("true"));
    model.reply(say(REPLY));
    await send(page, "Go");
    await button(page, "Allow").click();
    await page.getByRole("link", { name: "link", exact: true }).waitFor();
    await page.locator(".katex").waitFor();
    await page.locator(".reply .line span[style*=keyword]").first().waitFor();

    await host.stop();
    await page.getByText("Reconnecting").first().waitFor();
    await host.start();
    await status(page, "Live");
    await send(page, "Again");
    await shows(page, "echo: Again");
  });

  test("Copy says that it failed, or else has copied", async () => {
    const { context, page } = await startPage({ before: ({ session }) => ask(session, "Hello") });
    await context.grantPermissions(["clipboard-read"]);
    await page.evaluate(() => {
      globalThis.isSecureContext = false;
      navigator.clipboard.writeText = undefined;
      document.execCommand = () => false;
    });
    await button(page, "Copy reply").click();
    await page.getByText("The browser did not allow copying.").waitFor();
    expect(await button(page, "Copied").count()).toBe(0);

    await page.evaluate(() => delete document.execCommand);
    await button(page, "Copy reply").click();
    await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe("echo: Hello");
  });
});

/** Besides those that Puppeteer turns off, such as updates, telemetry and safe browsing. */
const NO_BACKGROUND_NETWORK = {
  "app.normandy.enabled": false,
  "browser.region.network.url": "",
  "browser.region.update.enabled": false,
  "dom.push.connection.enabled": false,
  "extensions.systemAddon.update.enabled": false,
  "media.gmp-manager.updateEnabled": false,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "network.trr.mode": 5,
  // No name is looked up, so whatever service is left can reach no host.
  "network.dns.disabled": true,
  "network.proxy.type": 0,
};

/** Firefox reports each connection and download that a reload cuts short. */
const CUT_SHORT = /connection to .*ws:|downloadable font: download failed|intercepted the request and .* unexpected/;

/** Clicks once the button is enabled and nothing covers it. */
async function press(page, label) {
  const findReady = (label) => {
    const found = [...document.querySelectorAll("button")].find((one) => one.textContent.trim() === label);
    if (!found || found.matches(":disabled, [aria-disabled=true]")) return false;
    const { x, y, width, height } = found.getBoundingClientRect();
    return found.contains(document.elementFromPoint(x + width / 2, y + height / 2)) && found;
  };
  await (await page.waitForFunction(findReady, {}, label)).click();
}

const firefox = findProgram("firefox");

test.skipIf(!SOAKING || !firefox)(
  "in Firefox: signing in, a prompt, an approval and reloads",
  { timeout: 120_000 },
  async () => {
    const { model, host, session } = await startSession({ approvals: "ask" });
    const browser = await launch({
      browser: "firefox",
      executablePath: firefox,
      userDataDir: temporaryDirectory(),
      extraPrefsFirefox: NO_BACKGROUND_NETWORK,
      // Without it, a released Firefox ignores the preference that turns its remote settings off.
      env: { ...process.env, MOZ_REMOTE_SETTINGS_DEVTOOLS: "1" },
      defaultViewport: { width: 1200, height: 800 },
      timeout: 90_000,
    });
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    const errors = [];
    page.on("pageerror", (error) => errors.push(String(error)));

    await page.goto(`${host.url}/#session=${session.id}`);
    await (await page.waitForSelector("[aria-label='Link or token']")).type(host.token);
    await Promise.all([page.waitForNavigation(), press(page, "Sign in")]);
    await page.waitForSelector("[aria-label=Transcript]");

    model.reply(bash("touch made"));
    model.reply(say(REPLY));
    await (await page.waitForSelector("textarea[aria-label=Prompt]")).type("Go");
    // With no mouse attached, Firefox may report a touch screen, where Enter starts a new line.
    await page.keyboard.down("Control");
    await page.keyboard.press("Enter");
    await page.keyboard.up("Control");
    await press(page, "Allow");
    await page.waitForSelector(".reply .katex");
    expect(existsSync(join(host.workspace, "made"))).toBe(true);

    await page.reload();
    await page.waitForSelector(".reply .line span[style*=keyword]");
    expect(await page.$eval(".reply code", (code) => code.textContent)).toBe("const a = 1;\n");

    await page.waitForFunction(() => navigator.serviceWorker.controller !== null);
    await untilKept(page, "const a = 1;");
    await untilAllPartsKept(page);
    await host.stop();
    await page.reload();
    await page.waitForSelector(".reply .line span[style*=keyword]");
    await page.waitForSelector(".reply .katex");
    await page.waitForSelector(".status.reconnecting");
    const fonts = await page.evaluate(async () => (await document.fonts.load("italic 1em KaTeX_Math")).length);
    expect(fonts).toBe(1);
    expect(errors.filter((error) => !CUT_SHORT.test(error))).toEqual([]);
  },
);
