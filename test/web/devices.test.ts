import { expect, test } from "vitest";
import { startSession } from "../support/pier.ts";
import { bash } from "../support/services/model.ts";
import { startPushService } from "../support/services/push.ts";
import { query } from "../support/store.ts";
import { ask, nextDialog } from "../support/views.ts";
import {
  button,
  command,
  describeInWholeBrowser,
  dialog,
  newProfile,
  openTab,
  PHONE,
  promptBox,
  shows,
  startPage,
} from "../support/web/browser.ts";
import { checkScreen } from "../support/web/looks.ts";

const REFUSED = /status of 401/;

/** Chromium would ask its maker's push service for a subscription, so the page is given the stand-in's. */
function giveSubscription(json) {
  const subscription = {
    endpoint: json.endpoint,
    toJSON: () => json,
    unsubscribe: async () => localStorage.removeItem("subscribed"),
  };
  PushManager.prototype.getSubscription = async () => (localStorage.subscribed ? subscription : null);
  PushManager.prototype.subscribe = async ({ applicationServerKey }) => {
    localStorage.subscribed = applicationServerKey;
    return subscription;
  };
  navigator.setAppBadge = async (count) => void Object.assign(globalThis, { badge: count });
}

describeInWholeBrowser("devices", () => {
  test("a phone is paired from the page with one tap, though the first answer is lost, and is signed out", async () => {
    const { page, host, proxy } = await startPage();
    await button(page, "Pair a phone").click();
    await button(page, "Pair a device").click();
    const link = await page.getByRole("textbox", { name: "New link" }).inputValue();
    await page.getByText("This address works only on this machine").waitFor();
    await checkScreen(page, "light", "desk", "devices");

    const phone = await openTab(link, await newProfile({ ...PHONE, expected: REFUSED }));
    await button(phone, "Pair").waitFor();
    await checkScreen(phone, "light", "phone", "pairing");
    expect([phone.url(), query(host, "select id from devices")]).toEqual([`${proxy.url}/`, []]);
    await phone.getByRole("checkbox").uncheck();
    await phone.getByRole("textbox").fill("<b>Phone</b>");
    await phone.route("**/api/pair", (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await button(phone, "Pair").click();
    await phone.getByRole("alert").getByText("Could not reach").waitFor();
    await phone.reload();
    await phone.getByRole("checkbox").uncheck();
    await button(phone, "Pair").click();
    await promptBox(phone).waitFor();
    await dialog(page, "Devices").getByText("<b>Phone</b> is paired.").waitFor();

    await button(page, "Sign out").click();
    await phone.reload();
    await phone.getByRole("textbox", { name: "Link or token" }).fill(link);
    await button(phone, "Sign in").click();
    await phone.getByRole("checkbox").uncheck();
    await button(phone, "Pair").click();
    await phone.getByRole("alert").getByText("has been used").waitFor();
  });

  test("pairing needs no answer about notifications, and a browser with no push service falls back once", async () => {
    const { client } = await startSession();
    const context = await newProfile({ serviceWorkers: "allow", permissions: ["notifications"] });
    await context.addInitScript(() => {
      PushManager.prototype.subscribe = () => Promise.reject(new DOMException("No push service", "AbortError"));
    });
    const page = await openTab((await client.devices.offer()).url, context);
    await button(page, "Pair").waitFor();
    await page.evaluate(() => void Object.assign(Notification, { requestPermission: () => new Promise(() => {}) }));
    await button(page, "Pair").click();
    await button(page, "Open Pier").click();
    await button(page, "Preferences").click();
    await page.getByLabel("Push to this device").check();
    await button(page, "Save").click();
    await page.getByText("An open tab of Pier will notify you instead").waitFor();
    await button(page, "Preferences").click();
    expect(await page.getByLabel("while this tab is hidden").isChecked()).toBe(true);
  });

  test("a push reaches the real service worker, replaces the last, and opens the waiting card", async () => {
    const { model, host, client, session } = await startSession({ approvals: "ask" });
    const service = await startPushService();
    const browser = service.newBrowser(await client.push.publicKey());
    const context = await newProfile({ serviceWorkers: "allow", permissions: ["notifications"], expected: REFUSED });
    await context.addInitScript(giveSubscription, browser.subscription);
    const page = await openTab((await client.devices.offer()).url, context);
    const devtools = await context.newCDPSession(page);
    const registered = Promise.withResolvers();
    devtools.on(
      "ServiceWorker.workerRegistrationUpdated",
      ({ registrations: [one] }) => one && registered.resolve(one),
    );
    await devtools.send("ServiceWorker.enable");
    await button(page, "Pair").click();
    const subscriptions = () =>
      query(host, "select json from subscriptions").map(({ json }) => JSON.parse(json).withText);
    await expect.poll(subscriptions).toEqual([false]);
    expect(await page.evaluate(() => localStorage.subscribed)).toBe(browser.publicKey);

    await page.getByRole("link", { name: "New session" }).click();
    await page.waitForURL(/#new/);
    const [worker] = context.serviceWorkers();
    const { registrationId } = await registered.promise;
    await worker.evaluate(() => {
      globalThis.badges = [];
      navigator.setAppBadge = async (count) => void globalThis.badges.push(count);
    });
    const badges = () => worker.evaluate(() => globalThis.badges);
    /**
     * Resolves with what is shown after the newest push. Chromium forgets a notification if it is asked for the list
     * between storing and showing it, so this first waits for the badge, which the worker sets last.
     */
    const deliver = async () => {
      const data = browser.received.at(-1).text;
      await devtools.send("ServiceWorker.deliverPushMessage", { origin: host.url, registrationId, data });
      await expect.poll(badges).toHaveLength(browser.received.length);
      return worker.evaluate(async () => (await registration.getNotifications()).map(({ body }) => body));
    };
    await ask(session, "First");
    await browser.gets("finished");
    expect(await deliver()).toEqual(["Finished"]);

    await command(page, "Preferences");
    await page.getByLabel("Quote the question").check();
    await button(page, "Save").click();
    await expect.poll(subscriptions).toEqual([true]);
    model.reply(bash("echo hello"));
    await session.prompt("Second");
    await browser.gets("finished", "waiting");
    expect(await deliver()).toEqual(["Needs your answer: Allow bash? echo hello"]);
    expect(await badges()).toEqual([0, 1]);
    await expect.poll(() => page.evaluate(() => globalThis.badge)).toBe(1);

    // A script cannot tap a notification, and without a real tap the browser opens no window.
    const opened = await worker.evaluate(async () => {
      const [notification] = await registration.getNotifications();
      const tap = Object.assign(new NotificationEvent("notificationclick", { notification }), { waitUntil: () => {} });
      return new Promise((resolve) => {
        clients.openWindow = resolve;
        dispatchEvent(tap);
      });
    });
    await page.goto(opened);
    await nextDialog(session);
    await button(page, "Allow").click();
    await session.settled();
    await shows(page, "echo: hello");
    await expect.poll(() => page.evaluate(() => globalThis.badge)).toBe(0);
    await page.mouse.move(5, 5);
    await page.goto(`${host.url}/#new`);
    await expect.poll(() => query(host, "select running from sessions")).toEqual([{ running: 0 }]);
    await browser.gets("finished", "waiting");

    await command(page, "Preferences");
    await button(page, "Sign out of this browser").click();
    await page.getByText("Welcome to Pier").waitFor();
    expect([subscriptions(), query(host, "select id from devices")]).toEqual([[], []]);
    expect(await page.evaluate(() => localStorage.subscribed)).toBeUndefined();
  });
});
