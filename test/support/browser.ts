/** The system's Chromium. Any error in a page's console, which includes a CSP report, fails the test. */

import { chromium } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished } from "vitest";
import { findProgram } from "./programs.ts";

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
  context.setDefaultTimeout(30_000);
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
