/** A browser that can reach one server, and what is measured in its tabs. */

import { join } from "node:path";
import { chromium } from "playwright-core";
import { findProgram } from "../support/services/programs.ts";
import { afterRun, sandbox } from "./processes.ts";

const WAIT_MS = 90_000;

/**
 * Requests for `url` go to `port`, and those for any other host or port fail. The profile is on disk, since a private
 * one has only a small cache and would keep no large file.
 */
export async function startChromium(url, port = new URL(url).port) {
  const { home, env } = sandbox();
  const profile = await chromium.launchPersistentContext(join(home, "profile"), {
    executablePath: findProgram("headlessShell") ?? findProgram("chromium"),
    env,
    viewport: { width: 1280, height: 800 },
    locale: "en-US",
    handleSIGINT: false,
    args: [
      `--host-resolver-rules=MAP ${new URL(url).host} 127.0.0.1:${port}, MAP * ~NOTFOUND`,
      "--no-proxy-server",
      "--disable-quic",
      "--disable-gpu",
      "--disable-software-rasterizer",
    ],
  });
  afterRun(() => profile.close());
  profile.setDefaultTimeout(WAIT_MS);
  return profile;
}

/**
 * Resolves once a frame has shown the words, with the time since the page's navigation began. Playwright's own ways to
 * wait would load a large script into the page that is being timed.
 */
export function untilOnScreen(page, words) {
  return page.evaluate(watchFrames, { words, waitMs: WAIT_MS });
}

/** Runs in the page. The words must be in the window, and neither hidden nor covered. */
async function watchFrames({ words, waitMs }) {
  const isOnScreen = (text) => {
    const range = new Range();
    range.setStart(text, text.data.indexOf(words));
    range.setEnd(text, range.startOffset + words.length);
    const [box] = range.getClientRects();
    const topmost = box && document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
    return topmost === text.parentElement && topmost.checkVisibility({ opacityProperty: true });
  };
  const find = () => {
    const query = `//text()[contains(., "${words}")]`;
    const found = document.evaluate(query, document, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
    return Array.from({ length: found.snapshotLength }, (_, index) => found.snapshotItem(index));
  };

  const deadline = performance.now() + waitMs;
  do {
    if (performance.now() > deadline) throw new Error(`"${words}" did not come on screen.`);
    await new Promise(requestAnimationFrame);
  } while (!find().some(isOnScreen));
  // The frame is painted before the next task.
  await new Promise((resolve) => setTimeout(resolve));
  return performance.now();
}

/** Starts to trace the page's main thread. The returned function stops, and resolves with each task's CPU time in ms. */
export async function traceTasks(page) {
  const devtools = await page.context().newCDPSession(page);
  const events = [];
  devtools.on("Tracing.dataCollected", ({ value }) => events.push(...value));
  const includedCategories = ["toplevel", "blink.user_timing"];
  await devtools.send("Tracing.start", { traceConfig: { includedCategories, excludedCategories: ["*"] } });
  // The mark tells which of the browser's threads is the page's.
  await page.evaluate(() => void performance.mark("traced"));

  return async () => {
    const complete = new Promise((resolve) => devtools.once("Tracing.tracingComplete", resolve));
    await devtools.send("Tracing.end");
    if ((await complete).dataLossOccurred) throw new Error("The trace is incomplete.");
    const { pid, tid } = events.find(({ name }) => name === "traced");
    const isTask = (event) => event.pid === pid && event.tid === tid && event.name === "ThreadControllerImpl::RunTask";
    return events.filter(isTask).map(({ tdur = 0 }) => tdur / 1000);
  };
}
