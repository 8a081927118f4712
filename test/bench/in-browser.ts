/** The scenarios that run each server's own web app in Chromium. */

import { setTimeout as delay } from "node:timers/promises";
import { APPS } from "./apps.ts";
import { startChromium, traceTasks, untilOnScreen } from "./chromium.ts";
import { check, timed } from "./measuring.ts";
import { startReciter } from "./reciter.ts";
import { startSlowLink } from "./slow-link.ts";
import { endOfSection, LAST_WORDS, replyOf, turnsOf } from "./writing.ts";

const CPU_SLOWDOWN = 4;
const SECTIONS = 6;
const TOKENS_PER_S = 200;
/** How long an app is given for whatever it does after the text is on screen. */
const SETTLING_MS = 1500;

export const IN_BROWSER = {
  async opening(model, start) {
    const { cold, warm } = await openTwice(model, start, 1000);
    return {
      "Opening 1,000 items, cold, ms": cold.ms,
      "Opening 1,000 items, warm, ms": warm.ms,
      "Downloaded by then, cold, KB": cold.bytes / 1000,
      "Downloaded by then, warm, KB": warm.bytes / 1000,
    };
  },

  async drawing(_model, start) {
    const { page, reply } = await promptInPage(start);
    const { cpuMs, longestMs, lagMs } = await drawEnd(page, reply, SECTIONS, replyOf(SECTIONS));
    return {
      "The page's main thread during a long reply, ms of CPU": cpuMs,
      "Its longest task, ms of CPU": longestMs,
      "The reply's last words are on screen after, ms": lagMs,
    };
  },
};

export const IN_BROWSER_TENFOLD = {
  async openingTenfold(model, start) {
    const { cold, warm } = await openTwice(model, start, 10_000);
    return {
      "Opening 10,000 items, cold, ms": cold.ms,
      "Opening 10,000 items, warm, ms": warm.ms,
      "Downloaded by then, cold, KB": cold.bytes / 1000,
      "Downloaded by then, warm, KB": warm.bytes / 1000,
    };
  },

  /** The last tenth is as long and as fast as the reply of `drawing`, so the two compare. The rest comes faster. */
  async drawingTenfold(_model, start) {
    const { page, reply } = await promptInPage(start);
    const text = replyOf(10 * SECTIONS);
    const lastTenth = text.length - replyOf(SECTIONS).length;
    const stopTracing = await traceTasks(page);
    await reply.say(text.slice(0, lastTenth), 10 * TOKENS_PER_S);
    await delay(SETTLING_MS);
    const earlierTasks = await stopTracing();
    const { cpuMs, longestMs } = await drawEnd(page, reply, 10 * SECTIONS, text.slice(lastTenth));
    return {
      "The main thread during the last tenth of a reply ten times as long, ms of CPU": cpuMs,
      "Its longest task, ms of CPU": longestMs,
      "The longest task before that, at ten times the pace, ms of CPU": Math.max(...earlierTasks),
    };
  },
};

async function openTwice(model, start, items) {
  const server = await start(model, { withApp: true });
  const link = await APPS[server.kind].store(server, turnsOf(items));
  // Cold refers to the browser. Another browser goes first, so that no server is timed while it loads its own code.
  const other = await startChromium(server.url);
  await visit(other, link);
  await other.close();

  const network = await startSlowLink(server.url);
  const profile = await startChromium(server.url, network.port);
  const open = async () => {
    const bytesBefore = network.bytesDown();
    const { page, devtools, ms } = await visit(profile, link, CPU_SLOWDOWN);
    const bytes = network.bytesDown() - bytesBefore;
    await devtools.send("Emulation.setCPUThrottlingRate", { rate: 1 });
    await network.finishDownloads(SETTLING_MS);
    await untilOnScreen(page, LAST_WORDS);
    await page.close();
    network.cut();
    return { ms, bytes };
  };
  return { cold: await open(), warm: await open() };
}

async function visit(profile, link, cpuSlowdown = 1) {
  const page = await profile.newPage();
  const devtools = await profile.newCDPSession(page);
  await devtools.send("Emulation.setCPUThrottlingRate", { rate: cpuSlowdown });
  await page.goto(link, { waitUntil: "commit" });
  return { page, devtools, ms: await untilOnScreen(page, LAST_WORDS) };
}

/** Sends a prompt from the app's own box, in a session of one turn. */
async function promptInPage(start) {
  const model = await startReciter();
  const server = await start(model, { withApp: true });
  const { store, promptBox } = APPS[server.kind];
  const [turn] = turnsOf(4);
  const link = await store(server, [{ ...turn, answer: "Nothing fails." }]);
  const page = await (await startChromium(server.url)).newPage();
  await page.goto(link);
  await untilOnScreen(page, "Nothing fails");
  await delay(SETTLING_MS);
  await page.locator(promptBox).first().fill("Rewrite the loader, stage by stage.");
  await page.keyboard.press("Enter");
  const reply = await model.asked;
  await delay(SETTLING_MS);
  return { page, reply };
}

/** Streams `text`, which ends a reply of so many sections, and measures the page's main thread meanwhile. */
async function drawEnd(page, reply, sections, text) {
  const words = endOfSection(sections - SECTIONS / 2);
  const middle = text.indexOf(words) + words.length;
  const stopTracing = await traceTasks(page);
  await reply.say(text.slice(0, middle), TOKENS_PER_S);
  // An app that drew nothing until the end, or did not follow the text, would fail here.
  await untilOnScreen(page, words);
  await reply.say(text.slice(middle), TOKENS_PER_S);
  reply.end();
  const lagMs = await timed(() => untilOnScreen(page, LAST_WORDS));
  await delay(SETTLING_MS);
  const tasks = await stopTracing();

  check((await page.locator("table").count()) === sections, "the reply's tables are not all drawn");
  check((await page.locator("pre", { hasText: "readLines" }).count()) === sections, "its code is not all drawn");
  return { cpuMs: tasks.reduce((sum, ms) => sum + ms), longestMs: Math.max(...tasks), lagMs };
}
