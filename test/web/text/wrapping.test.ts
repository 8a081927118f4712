import { expect, test } from "vitest";
import { call, say } from "../../support/services/model.ts";
import { ask } from "../../support/views.ts";
import { describeInBrowser, startPage } from "../../support/web/browser.ts";

describeInBrowser("long lines", () => {
  test("they wrap in an edit's diff, and scroll sideways in a reply's code", async () => {
    const { model, session, page } = await startPage();
    const long = "word ".repeat(100);
    model.reply(call("write", { path: "a.txt", content: "short\n" }));
    model.reply(call("edit", { path: "a.txt", edits: [{ oldText: "short", newText: long }] }));
    model.reply(say(`\`\`\`\n${long}\n\`\`\``));
    await ask(session, "Go");
    const scrolls = (lines) => lines.evaluate((box) => box.scrollWidth > box.clientWidth);
    expect(await scrolls(page.locator(".reply .lines"))).toBe(true);

    await page.locator(".fold").click();
    const edit = page.locator(".tool > .card-heading", { hasText: /edit/i });
    if ((await edit.getAttribute("aria-expanded")) === "false") await edit.click();
    expect(await scrolls(page.locator(".lines", { has: page.locator("ins") }))).toBe(false);
  });
});
