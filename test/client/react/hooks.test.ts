import { join } from "node:path";
import { expect, test } from "vitest";
import { startSession } from "../../support/pier.ts";
import { startProxy } from "../../support/services/proxy.ts";
import { describeInBrowser, newProfile, openTab } from "../../support/web/browser.ts";
import { servePage } from "../../support/web/serving.ts";

describeInBrowser("the hooks, under StrictMode", () => {
  test("hold one connection and one attachment, follow their arguments, and leave nothing open", async () => {
    const origin = await servePage(join(import.meta.dirname, "page"));
    const { host, client, session: first } = await startSession({ allowOrigins: [origin] });
    await first.rename("First");
    const second = await client.create({ name: "Second" });
    const proxy = await startProxy(host);
    const page = await openTab(origin, await newProfile({ expected: /401/ }));

    const server = { url: proxy.url, token: host.token };
    const show = (props) => page.evaluate((given) => globalThis.show(given), props && { ...server, ...props });
    const shows = (text) => expect.poll(() => page.locator("#root").textContent()).toBe(text);
    const watchers = () => [first, second].map(({ presence }) => presence.count - 1);
    const openSockets = () => page.evaluate(() => seen.sockets.filter(({ readyState }) => readyState < 2).length);

    await show({ id: first.id, name: "Ada" });
    await shows("live First");
    // Two mounts show that StrictMode really ran the effects twice.
    expect(await page.evaluate(() => [seen.mounts, seen.sockets.length])).toEqual([2, 1]);
    await first.rename("Renamed");
    await shows("live Renamed");

    await show({ id: second.id, name: "Grace" });
    await shows("live Second");
    await expect.poll(watchers).toEqual([0, 1]);
    await expect.poll(() => second.presence.people.map(({ name }) => name)).toContain("Grace");
    expect(await page.evaluate(() => seen.sockets.length)).toBe(1);

    // A session that is left during an outage can be shown again, and one that arrives too late is let go.
    proxy.goOffline();
    await shows("reconnecting Second");
    await show({ id: first.id });
    await shows("waiting");
    await show({ id: second.id });
    await shows("reconnecting Second");
    proxy.heal();
    await shows("live Second");
    await second.rename("Back");
    await shows("live Back");
    await expect.poll(watchers).toEqual([0, 1]);

    await client.delete(second.id);
    await shows("not_found");
    await show({ id: first.id, token: "wrong-token-of-some-length" });
    await shows("unauthorized");
    await show({ id: first.id });
    await shows("live Renamed");
    await show(undefined);
    await expect.poll(() => first.presence.count).toBe(1);
    expect(await openSockets()).toBe(0);

    // Unmounting ends an attempt to connect that would otherwise wait for ever.
    proxy.up = () => {};
    await show({ id: first.id, connectTimeoutMs: Number.POSITIVE_INFINITY });
    await expect.poll(openSockets).toBe(1);
    await show(undefined);
    expect(await openSockets()).toBe(0);
    expect(await page.evaluate(() => seen.mismatches)).toBe(0);
  });
});
