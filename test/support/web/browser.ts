/** The system's Chromium. Any error in a page's console, which includes a CSP report, fails the test. */

import axe from "axe-core";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished } from "vitest";
import { startSession } from "../pier.ts";
import { findProgram } from "../services/programs.ts";
import { startProxy } from "../services/proxy.ts";
import { SOAKING } from "../soak.ts";

/** For each profile, Chromium would render its address bar's pop-ups and start a spare process: a second of CPU. */
const COSTLY_FEATURES = ["WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "SpareRendererForSitePerProcess"];

/** What Playwright turns off. Chromium heeds only the last `--disable-features`, so ours has to repeat them. */
const PLAYWRIGHTS_FEATURES = [
  "AimEnabled",
  "AvoidCorsURLLoaderRestartOnRedirect",
  "AvoidUnnecessaryBeforeUnloadCheckSync",
  "DestroyProfileOnBrowserClose",
  "HttpsFirstBalancedModeAutoEnable",
  "HttpsUpgrades",
  "LensOverlay",
  "MediaRouter",
  "NetworkTimeServiceQuerying",
  "OptimizationHints",
  "PaintHolding",
  "PreconnectToSearch",
  "SuppressFullscreenFromUnfocusedView",
  "ThirdPartyStoragePartitioning",
];

const FLAGS = [
  "--disable-background-networking",
  "--disable-quic",
  "--disable-component-update",
  "--disable-sync",
  // A name for loopback that the browser does not count as secure.
  "--host-resolver-rules=MAP pier.test 127.0.0.1",
  // The app draws nothing in 3D, so no GPU needs to be emulated.
  "--disable-gpu",
  "--disable-software-rasterizer",
  `--disable-features=${[...PLAYWRIGHTS_FEATURES, ...COSTLY_FEATURES].join(",")}`,
];

/** Chromium logs each connection that fails, and tests of outages make many fail. */
const OUTAGE = /net::ERR_|WebSocket connection to .* failed/;

let browser = null;

/** The headless shell is Chromium's engine without the browser around it, and takes a third less CPU for each page. */
export function describeInBrowser(name, define) {
  describeIn((!SOAKING && findProgram("headlessShell")) || findProgram("chromium"), name, define);
}

/** For what the headless shell lacks, such as notifications. */
export function describeInWholeBrowser(name, define) {
  describeIn(findProgram("chromium"), name, define);
}

function describeIn(executablePath, name, define) {
  describe.skipIf(!executablePath)(name, () => {
    beforeAll(async () => {
      // In a locale that is not UTF-8, Chromium drops a download's name if it is not ASCII.
      browser = await chromium.launch({ executablePath, args: FLAGS, env: { ...process.env, LC_ALL: "C.UTF-8" } });
    });
    afterAll(() => browser?.close());
    define();
  });
}

/**
 * A browser profile of its own. `expected` matches console errors that the test brings about on purpose. The service
 * worker would copy the whole app into each profile, so it runs only with `serviceWorkers: "allow"`.
 */
export async function newProfile({ expected = undefined, ...options } = {}) {
  // With no GPU, a spinner keeps the processor drawing for as long as a run lasts.
  const reducedMotion = SOAKING ? "no-preference" : "reduce";
  const context = await browser.newContext({ serviceWorkers: "block", reducedMotion, ...options });
  context.setDefaultTimeout(Number(process.env.PIER_TEST_WAIT_MS ?? 30_000));
  const errors = [];
  context.on("weberror", (error) => errors.push(String(error.error())));
  context.on("console", (message) => {
    const text = message.text();
    if (message.type() === "error" && !OUTAGE.test(text) && !expected?.test(text)) errors.push(text);
  });
  onTestFinished(async () => {
    await context.close();
    expect(errors).toEqual([]);
  });
  return context;
}

export async function openTab(link, profile = undefined) {
  const page = await (profile ?? (await newProfile())).newPage();
  await page.goto(link);
  return page;
}

export const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true };

export const transcript = (page) => page.getByRole("region", { name: "Transcript" });
export const promptBox = (page) => page.getByRole("textbox", { name: "Prompt", exact: true });
export const button = (page, name) => page.getByRole("button", { name, exact: typeof name === "string" });
export const shows = (page, text) => transcript(page).getByText(text).first().waitFor();
export const status = (page, text) => page.getByRole("status").getByText(text, { exact: true }).waitFor();

export async function send(page, text) {
  // A dialog stays open until its command is answered, and Playwright would fill the box behind it to no effect.
  await page.locator(":modal").waitFor({ state: "detached" });
  await promptBox(page).fill(text);
  await page.keyboard.press("Enter");
}

/** Resolves once the page has drawn whatever it was about to. */
export function drawn(page) {
  return page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))));
}

/** The usual start: a model, a server, a session and its owner's tab, which comes through a proxy. */
export async function startPage({ server = undefined, profile = undefined, before = async (_world) => {} } = {}) {
  const world = await startSession(server);
  await before(world);
  const proxy = await startProxy(world.host);
  const link = `${proxy.url}/#token=${world.host.token}&session=${world.session.id}`;
  const context = await newProfile(profile);
  const page = await openTab(link, context);
  await transcript(page).waitFor();
  return { ...world, proxy, link, context, page };
}

/** What axe finds that is serious or worse. */
export async function axeFindings(page) {
  if (!(await page.evaluate(() => "axe" in globalThis))) await page.evaluate(axe.source);
  // Otherwise axe describes every element that passes, too, and all of that is copied out of the page.
  const options = { preload: false, resultTypes: ["violations"] };
  const violations = await page.evaluate(async (options) => (await globalThis.axe.run(options)).violations, options);
  const grave = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  return grave.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html.slice(0, 160)}`));
}

/** Two clicks on one spot, whatever is there by the second. The page times the gap, so a busy machine cannot widen it. */
export async function doubleClick(locator, gapMs = 300) {
  await expect.poll(() => locator.isEnabled()).toBe(true);
  await locator.hover();
  await locator.evaluate(async (control, gapMs) => {
    const { x, y, width, height } = control.getBoundingClientRect();
    const [clientX, clientY] = [x + width / 2, y + height / 2];
    const click = (target, detail) =>
      target.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true, clientX, clientY, detail }));
    click(control, 1);
    await new Promise((resolve) => setTimeout(resolve, gapMs));
    click(document.elementFromPoint(clientX, clientY), 2);
  }, gapMs);
}

export const sidebar = (page) => page.getByRole("navigation", { name: "Sessions" });
export const queueRows = (page) => page.getByRole("list", { name: "Queue" }).getByRole("listitem");
export const dialog = (page, name) => page.getByRole("dialog", { name });

/** Runs the first command of the palette that matches. */
export async function command(page, words) {
  await page.keyboard.press("Control+k");
  await page.keyboard.type(words);
  await page.keyboard.press("Enter");
}

/** Chooses the first model that the picker finds for these words. */
export async function chooseModel(page, words) {
  await button(page, /^Model: /).click();
  await page.getByLabel("Search the models").fill(words);
  await dialog(page, "Choose a model").getByRole("option").first().click();
}

/** The options of the open picker, each as its name and its hint. */
export async function modelOptions(page) {
  const texts = await dialog(page, "Choose a model").getByRole("option").allInnerTexts();
  return texts.map((text) => text.replace(/\s+/g, " "));
}

export async function goOffline({ proxy, page }) {
  proxy.goOffline();
  await status(page, "Reconnecting");
}

/** Resolves once the page is live again, and the server has answered whatever was waiting to be sent. */
export async function goOnline({ proxy, page }) {
  proxy.heal();
  await page.evaluate(() => dispatchEvent(new Event("online")));
  await page.getByText("Last confirmed at").waitFor({ state: "hidden" });
  await expect
    .poll(() => page.evaluate(() => Object.keys(localStorage).filter((key) => /outbox/.test(key))))
    .toEqual([]);
}
