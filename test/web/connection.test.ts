import { expect, test } from "vitest";
import { scriptModel, startServer } from "../support/pier.ts";
import { gate, say } from "../support/services/model.ts";
import { startNginx, UPGRADE } from "../support/services/nginx.ts";
import { reservePort } from "../support/services/ports.ts";
import { findProgram } from "../support/services/programs.ts";
import { SOAKING } from "../support/soak.ts";
import { ask, lines } from "../support/views.ts";
import {
  button,
  describeInBrowser,
  openTab,
  promptBox,
  send,
  shows,
  startPage,
  status,
  transcript,
} from "../support/web/browser.ts";

const replies = (page) => transcript(page).locator(".markdown").allTextContents();

describeInBrowser("the connection", () => {
  test.runIf(SOAKING)("many tabs show the same reply, and all outlast a restart", async () => {
    const { model, host, session, link, context, page } = await startPage();
    const hold = gate();
    model.reply(say("One, ", "two, "), hold, say("three."));
    await send(page, "Count");
    const tabs = [page];
    while (tabs.length < (SOAKING ? 10 : 3)) tabs.push(await openTab(link, context));
    for (const tab of tabs) await shows(tab, "One, two,");
    await button(page, `${tabs.length + 1} watching`).waitFor();
    hold.open();
    await session.settled();

    await host.restart();
    await send(tabs.at(-1), "Again");
    for (const tab of tabs) await expect.poll(() => replies(tab)).toEqual(["One, two, three.", "echo: Again"]);
  });

  test("offline mid-reply, the page says so and stays readable, and then has the reply once", async () => {
    const { model, session, proxy, page } = await startPage();
    const hold = gate();
    model.reply(say("Before. "), hold, say("After."));
    await send(page, "Go");
    await shows(page, "Before.");
    expect(await page.title()).toContain("Running");

    proxy.goOffline();
    await status(page, "Reconnecting");
    await page.getByText(/Last confirmed at/).waitFor();
    expect([await replies(page), await page.locator(".spin").count()]).toEqual([["Before."], 0]);
    hold.open();
    await session.settled();
    proxy.heal();
    await expect.poll(() => replies(page)).toEqual(["Before. After."]);
  });

  test("a tab whose socket died while another client ran a turn is current once it wakes", async () => {
    const { session, proxy, page } = await startPage();
    const dead = new Set();
    proxy.down = (_chunk, _forward, from) => dead.add(from);
    await ask(session, "Meanwhile");
    await expect.poll(() => dead.size).toBeGreaterThan(0);
    proxy.down = (chunk, forward, from) => dead.has(from) || forward(chunk);
    await page.evaluate(() => dispatchEvent(new Event("online")));
    await shows(page, "echo: Meanwhile");
  });

  test("a draft, and a prompt sent while offline, outlast a reload, and the prompt runs once", async () => {
    const { session, proxy, page } = await startPage();
    proxy.goOffline();
    await status(page, "Reconnecting");
    await send(page, "Sent offline");
    await page.getByRole("list", { name: "Queue" }).getByText("Pending").waitFor();
    await promptBox(page).fill("Half a thought");

    await page.goto("about:blank");
    proxy.heal();
    await page.goto(`${proxy.url}/#session=${session.id}`);
    await shows(page, "echo: Sent offline");
    expect(await promptBox(page).inputValue()).toBe("Half a thought");
    await session.settled();
    expect(lines(session)).toEqual(["user: Sent offline", "assistant: echo: Sent offline"]);
  });

  test("offline, a session that was left is still there to go back to, and a prompt outlasts its tab", async () => {
    const { model, client, proxy, context, link, page } = await startPage({
      before: ({ session }) => ask(session, "Kept"),
    });
    await client.create({ name: "Another" });
    await page.getByRole("link", { name: "Another" }).waitFor();
    proxy.goOffline();
    await status(page, "Reconnecting");
    await page.getByRole("link", { name: "Another" }).click();
    await page.getByText("Opening the session").waitFor();
    await page.goBack();
    await shows(page, "echo: Kept");

    await send(page, "Later");
    await page.getByText("Pending").waitFor();
    await page.close();
    proxy.heal();
    await shows(await openTab(link, context), "echo: Later");
    expect(model.requests).toHaveLength(2);
  });

  test("tabs share a draft until it is sent, and signing out ends them all", async () => {
    const { context, link, page } = await startPage();
    await promptBox(page).fill("Once only");
    const other = await openTab(link, context);
    expect(await promptBox(other).inputValue()).toBe("Once only");
    await promptBox(page).press("Enter");
    await expect.poll(() => promptBox(other).inputValue()).toBe("");

    await button(page, "Preferences").click();
    await button(page, "Sign out of this browser").click();
    for (const tab of [page, other]) await tab.getByRole("textbox", { name: /token|link/i }).waitFor();
    expect(await other.evaluate(() => JSON.stringify([localStorage, sessionStorage]))).not.toContain("token");
  });

  test("an interrupted run offers Resume", async () => {
    const { model, host, page } = await startPage();
    const hold = gate();
    model.reply(hold);
    model.reply(say("Carried on."));
    await send(page, "Go");
    await hold.reached;
    await host.restart();
    await button(page, "Resume").click();
    await shows(page, "Carried on.");
  });

  test("a hidden tab notifies, if asked to, and marks what is new when it is shown again", async () => {
    const { session, page } = await startPage({ before: ({ session }) => ask(session, "Old") });
    await page.evaluate(() => {
      globalThis.notified = [];
      globalThis.Notification = class {
        static permission = "granted";
        static requestPermission = async () => "granted";
        constructor(_title, { body }) {
          globalThis.notified.push(body);
        }
      };
    });
    await button(page, "Preferences").click();
    await page.getByLabel(/Notify me/).check();
    await button(page, "Save").click();
    const setHidden = (value) =>
      page.evaluate((value) => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange", { bubbles: true }));
      }, value);

    await setHidden(true);
    await ask(session, "News");
    await expect
      .poll(() => page.evaluate(() => globalThis.notified))
      .toEqual([expect.stringMatching(/has ended|something new/)]);
    await setHidden(false);
    await expect.poll(() => transcript(page).textContent()).toMatch(/echo: Old.*New since you left.*echo: News/s);
  });

  test.skipIf(!findProgram("nginx"))("under a base path, everything loads, highlighting and maths too", async () => {
    const model = await scriptModel();
    const port = await reservePort();
    const base = `http://127.0.0.1:${port}/a/b`;
    const host = await startServer({ publicUrl: base });
    await startNginx(port, `location /a/b/ { proxy_pass ${host.url}/; ${UPGRADE} }`);
    model.reply(say("$x^2$\n\n```ts\nconst a = 1;\n```"));
    const page = await openTab(`${base}/?server=http://127.0.0.1:1#token=${host.token}&url=http://127.0.0.1:1`);
    await send(page, "Go");
    await page.locator(".katex").waitFor();
    await page.locator(".line span[style*=keyword]").first().waitFor();
    expect(page.url()).not.toContain(host.token);

    const manifestUrl = await page.locator("link[rel=manifest]").evaluate((link) => link.href);
    const { icons } = await (await fetch(manifestUrl)).json();
    for (const { src } of icons)
      expect((await fetch(new URL(src, manifestUrl))).headers.get("content-type")).toBe("image/png");
  });
});
