import { expect, test } from "vitest";
import { startServer, startSession } from "../../support/pier.ts";
import { reservePort } from "../../support/services/ports.ts";
import { SOAKING } from "../../support/soak.ts";
import { ask } from "../../support/views.ts";
import {
  button,
  describeInBrowser,
  newProfile,
  openTab,
  promptBox,
  queueRows,
  send,
  shows,
  sidebar,
  startPage,
  status,
} from "../../support/web/browser.ts";
import { keptRecords, keptText, startKept, untilControlled, untilKept } from "../../support/web/kept.ts";

const signInForm = (page) => page.getByRole("textbox", { name: "Link or token" });
const unsent = (page) => page.getByRole("textbox", { name: "This was not sent" });

/** Resolves once the page has twice failed to connect, by when it would have shown whatever was kept. */
async function staysConnecting(page) {
  for (let attempt = 0; attempt < 2; attempt++)
    await page.waitForEvent("requestfailed", (request) => request.url().endsWith("ws?check"));
  await status(page, "Connecting to the server…");
}

describeInBrowser("what the browser keeps", () => {
  test("is apart for each token and base path, and signing out erases it in every tab of that server", async () => {
    const { host, client, session, servers, front, app, context, page } = await startKept({ base: "/one/" });
    servers["/two/"] = await startServer({ token: host.token });
    await (await servers["/two/"].connect()).create({ name: "On the second server" });
    const second = await openTab(`${front.url}/two/#token=${host.token}`, context);
    await untilControlled(second);
    await untilKept(second, "On the second server");
    const attachment = { name: "notes.txt", mimeType: "text/plain", buffer: Buffer.from("Notes") };
    await second.locator("input[type=file]").setInputFiles(attachment);

    const shared = await client.create({ name: "Shared" });
    await ask(shared, "For the guest");
    const { token } = await client.share(shared.id, { role: "viewer" });
    const guest = await openTab(`${app}#token=${token}`, context);
    await untilKept(guest, "echo: For the guest");
    const stranger = await client.share(session.id, { role: "viewer" });
    for (const secret of [host.token, token]) expect(await keptText(page)).not.toContain(secret.slice(-8));

    front.fail();
    await guest.reload();
    await shows(guest, "echo: For the guest");
    await guest.getByText("You are watching.").waitFor();
    await page.goto(`${app}#session=${shared.id}`);
    await page.reload();
    await page.getByText("This browser has no copy of it").waitFor();
    const unknown = await openTab(`${app}#session=${session.id}&token=${stranger.token}`, context);
    await staysConnecting(unknown);
    await unknown.close();

    await button(page, "Preferences").click();
    await button(page, "Sign out of this browser").click();
    for (const tab of [page, guest]) await signInForm(tab).waitFor();
    expect(await keptRecords(page)).toEqual([]);
    await second.reload();
    await second.getByRole("heading", { name: "On the second server" }).waitFor();
    await second.getByText("notes.txt").waitFor();
    expect(await second.locator("body").textContent()).not.toContain("Kept words");
  });

  test("is not brought back by a tab that has not heard of the sign-out", async () => {
    const { session, app, context, page } = await startKept();
    const deaf = await context.newPage();
    await deaf.addInitScript(() => {
      Object.defineProperty(BroadcastChannel.prototype, "onmessage", { set() {} });
      const { get } = IDBObjectStore.prototype;
      globalThis.reads = 0;
      IDBObjectStore.prototype.get = function (key) {
        if (this.name === "kept") globalThis.reads++;
        return get.call(this, key);
      };
    });
    await deaf.goto(`${app}#session=${session.id}`);
    await shows(deaf, "echo: Kept words");
    await button(page, "Preferences").click();
    await button(page, "Sign out of this browser").click();
    await signInForm(page).waitFor();

    await ask(session, "Afterwards");
    await shows(deaf, "echo: Afterwards");
    // Every write starts with a read, and a page that is being left writes at once.
    const before = await deaf.evaluate(() => globalThis.reads);
    await deaf.evaluate(() => dispatchEvent(new Event("pagehide")));
    await deaf.waitForFunction((before) => globalThis.reads >= before + 2, before);
    expect(await keptRecords(deaf)).toEqual([]);
  });

  test("is erased, and taken off every tab's screen, when the token is refused after opening offline", async () => {
    const { client, session, front, app, context, page } = await startKept();
    front.fail();
    await page.reload();
    const asleep = await context.newPage();
    await asleep.routeWebSocket(/ws$/, () => {});
    await asleep.goto(page.url());
    await shows(asleep, "echo: Kept words");
    await send(page, "An hour's thought");
    await queueRows(page).waitFor();
    await send(asleep, "From the other tab");
    await queueRows(asleep).waitFor();

    const token = await client.rotateToken();
    front.heal();
    await page.evaluate(() => dispatchEvent(new Event("online")));
    await page.getByRole("heading", { name: "Signed out" }).waitFor();
    expect(await unsent(page).inputValue()).toBe("An hour's thought");
    await signInForm(asleep).waitFor();
    expect(await unsent(asleep).inputValue()).toBe("From the other tab");
    expect(await keptRecords(page)).toEqual([]);

    await page.goto(`${app}#token=${token}&session=${session.id}`);
    await shows(page, "echo: Kept words");
    expect(await promptBox(page).inputValue()).toContain("From the other tab");
  });

  test("is erased when a link is revoked or has expired, and after 30 days", async () => {
    const { client, session, proxy, context, page } = await startPage({ profile: { expected: /401/ } });
    const roles = async () => (await keptRecords(page)).flatMap(({ access }) => access?.role ?? []).sort();
    const driver = await client.share(session.id, { role: "driver" });
    await openTab(`${proxy.url}/#token=${driver.token}`, context);
    const viewer = await client.share(session.id, { role: "viewer", expiresInMs: 3_600_000 });
    const watching = await openTab(`${proxy.url}/#token=${viewer.token}`, context);
    await expect.poll(roles).toEqual(["driver", "owner", "viewer"]);
    await client.revoke(driver.link.id);
    await expect.poll(roles).toEqual(["owner", "viewer"]);
    await watching.close();

    await context.clock.setSystemTime(Date.now() + 2 * 3_600_000);
    await page.reload();
    await expect.poll(roles).toEqual(["owner"]);

    await context.routeWebSocket(/ws$/, () => {});
    await page.goto("about:blank");
    await context.clock.setSystemTime(Date.now() + 31 * 24 * 3_600_000);
    await page.goto(proxy.url);
    await expect.poll(() => keptRecords(page)).toEqual([]);
  });

  test.runIf(SOAKING)("is at most 20 sessions, for at most 10 tokens", async () => {
    const { client, session, proxy, page } = await startPage({ before: ({ session }) => ask(session, "Hello") });
    await untilKept(page, "echo: Hello");
    for (let number = 1; number <= 20; number++) {
      const { id } = await client.create({ name: `Number ${number}` });
      await page.evaluate((id) => location.assign(`#session=${id}`), id);
      await page.getByRole("heading", { name: `Number ${number}`, exact: true }).waitFor();
      // The list comes a moment later. A session that is left before it is listed counts as deleted, and is erased.
      await sidebar(page).getByText(`Number ${number}`, { exact: true }).waitFor();
    }
    await expect.poll(() => keptText(page)).not.toContain("echo: Hello");
    expect((await keptRecords(page)).filter(({ snapshot }) => snapshot)).toHaveLength(20);

    for (let number = 1; number <= 10; number++) {
      const { token, link } = await client.share(session.id, { role: "viewer" });
      await page.goto("about:blank");
      await page.goto(`${proxy.url}/#token=${token}`);
      await untilKept(page, link.id);
    }
    const roles = async () => (await keptRecords(page)).flatMap(({ access }) => access?.role ?? []);
    await expect.poll(roles).toEqual(Array(10).fill("viewer"));
    expect(await keptText(page)).not.toContain("Number");
  });

  const BROKEN_STORAGE = {
    full() {
      IDBObjectStore.prototype.put = function () {
        this.transaction.abort();
      };
    },
    unavailable() {
      const refuse = () => Promise.reject(new DOMException("Denied", "SecurityError"));
      Object.defineProperty(globalThis, "indexedDB", { value: undefined });
      if (!isSecureContext) return;
      navigator.serviceWorker.register = refuse;
      navigator.locks.request = refuse;
    },
    "never answering"() {
      indexedDB.open = () => ({});
    },
  };

  test.runIf(SOAKING)(
    "storage that is full, unavailable or never answering leaves the page and its sign-out working",
    async () => {
      const { host, session } = await startSession();
      const link = `${host.url}/#token=${host.token}&session=${session.id}`;
      for (const [how, breakStorage] of Object.entries(BROKEN_STORAGE)) {
        const context = await newProfile();
        await context.addInitScript(`({ ${breakStorage} })[${JSON.stringify(how)}]()`);
        const page = await openTab(link, context);
        await send(page, `Storage is ${how}`);
        await shows(page, `echo: Storage is ${how}`);
        await button(page, "Preferences").click();
        await button(page, "Sign out of this browser").click();
        await signInForm(page).waitFor();
        await page.close();
        await session.settled();
      }
    },
  );

  test("on plain HTTP that is not loopback, nothing is kept and the page works", async () => {
    const port = await reservePort();
    const { host, session } = await startSession({ port, publicUrl: `http://pier.test:${port}` });
    const context = await newProfile({ serviceWorkers: "allow", expected: /Cross-Origin-Opener-Policy/ });
    const page = await openTab(`http://pier.test:${port}/#token=${host.token}&session=${session.id}`, context);
    await send(page, "Hello");
    await shows(page, "echo: Hello");
    expect(await page.evaluate(async () => [isSecureContext, await indexedDB.databases()])).toEqual([
      false,
      [{ name: "keyval-store", version: 1 }],
    ]);
  });
});
