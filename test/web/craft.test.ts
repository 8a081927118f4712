import { expect, test } from "vitest";
import { http } from "../support/http.ts";
import { startServer } from "../support/pier.ts";
import { bash } from "../support/services/model.ts";
import { button, describeInBrowser, openTab, PHONE, promptBox, shows, startPage } from "../support/web/browser.ts";
import { checkScreen, chooseInMenu, LOOKS } from "../support/web/looks.ts";
import { showcase } from "../support/web/showcase.ts";

describeInBrowser("craft", () => {
  test.each(LOOKS)("%s, on a %s: every screen passes axe, and fits", async (colorScheme, device, screen) => {
    const { model, session, proxy, page } = await startPage({
      before: showcase,
      profile: { ...screen, colorScheme, reducedMotion: "reduce" },
    });
    const check = (name) => checkScreen(page, colorScheme, device, name);
    const choose = (name) => chooseInMenu(page, name);

    await page.locator(".katex").waitFor();
    await page.locator(".line span[style*=keyword]").first().waitFor();
    await check("session");
    for (const name of [/3 tool calls/, /^bash/, /^edit/]) await button(page, name).click();
    await page.locator("ins span[style*=keyword]").first().waitFor();
    await check("work");
    await choose("Files and changes");
    await button(page, /backoff\.ts \+/).click();
    await page.locator(".panel ins").first().waitFor();
    await check("changes");
    await button(page, "Close the panel").click();
    await choose("Share");
    await button(page, "Make a link").click();
    await button(page, "Revoke").waitFor();
    await check("share");
    await page.keyboard.press("Escape");
    await button(page, "Session menu").click();
    await check("menu");
    await page.keyboard.press("Escape");

    await session.setApprovals("ask");
    model.reply(bash("git commit -am 'Add jitter to the backoff' && git push"));
    await session.prompt("Commit it.");
    await session.followUp("Then update the changelog.");
    await button(page, "Allow").waitFor();
    await promptBox(page).fill("Use a branch");
    await check("approval");
    if (device === "phone") await button(page, "Sessions").click();
    await check("sidebar");
    await page.getByRole("link", { name: "New session" }).click();
    await page.getByText("Start a session").waitFor();
    await check("new");
    proxy.goOffline();
    await page.getByText("Last confirmed").waitFor();
    await check("offline");
  });

  test("on a phone with the keyboard up, Enter makes a new line, and the composer and the reply stay in view", async () => {
    const { page } = await startPage({ before: showcase, profile: PHONE });
    await page.setViewportSize({ width: 360, height: 340 });
    await promptBox(page).pressSequentially("One\nTwo");
    expect(await promptBox(page).inputValue()).toBe("One\nTwo");
    await button(page, "Send").tap();
    await shows(page, "echo: One");
    const inView = async (locator) => (await locator.boundingBox())?.y ?? -1;
    await expect.poll(() => inView(page.locator(".reply").getByText("echo: One"))).toSatisfy((y) => y > 50 && y < 240);
    expect(await inView(button(page, "Send"))).toBeLessThan(340 - 44);
  });

  test("what loads first is under 200 KB compressed, under a policy with no inline script or eval", async () => {
    const { url, token } = await startServer();
    const page = await openTab(`${url}/#token=${token}`);
    await promptBox(page).waitFor();
    const sizes = await page.evaluate(() =>
      performance
        .getEntriesByType("resource")
        .flatMap(({ name, encodedBodySize }) => (name.endsWith(".js") ? encodedBodySize : [])),
    );
    expect(sizes.reduce((total, size) => total + size)).toSatisfy((total) => total > 50_000 && total < 200_000);
    const policy = (await http(url)).headers["content-security-policy"];
    expect([policy.includes("default-src 'self'"), policy.includes("unsafe")]).toEqual([true, false]);
  });
});
