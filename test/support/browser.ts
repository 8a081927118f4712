/** The system's Chromium. Any error in a page's console, which includes a CSP report, fails the test. */

import axe from "axe-core";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished } from "vitest";
import { startSession } from "./pier.ts";
import { findProgram } from "./programs.ts";
import { startProxy } from "./proxy.ts";

const FLAGS = ["--disable-background-networking", "--disable-quic", "--disable-component-update", "--disable-sync"];

/** Chromium logs each connection that fails, and tests of outages make many fail. */
const OUTAGE = /net::ERR_|WebSocket connection to .* failed/;

let browser = null;

export function describeInBrowser(name, define) {
  const executablePath = findProgram("chromium");
  describe.skipIf(!executablePath)(name, () => {
    beforeAll(async () => {
      browser = await chromium.launch({ executablePath, args: FLAGS });
    });
    afterAll(() => browser?.close());
    define();
  });
}

/** A browser profile of its own. `expected` matches console errors that the test brings about on purpose. */
export async function newProfile({ expected = undefined, ...options } = {}) {
  const context = await browser.newContext(options);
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
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => globalThis.axe.run({ preload: false }));
  const grave = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  return grave.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html.slice(0, 160)}`));
}
