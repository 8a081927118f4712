import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { attachment } from "../../server/gateway/http/download-name.ts";
import { temporaryDirectory } from "../support/files.ts";
import { bash, say } from "../support/services/model.ts";
import { ask } from "../support/views.ts";
import { axeFindings, describeInBrowser, openTab, send, startPage } from "../support/web/browser.ts";

test.each([
  ["Fix the build", 'filename="Fix the build.html"'],
  ['../a/b: "c"\r\nd\u202e?', 'filename="a b c d.html"'],
  ["né 新", `filename="n_ _.html"; filename*=UTF-8''n%C3%A9%20%E6%96%B0.html`],
  ["NUL", "filename=_NUL.html"],
  ["a".repeat(200), `filename=${"a".repeat(120)}.html`],
  ["...", "filename=id.html"],
  [null, "filename=id.html"],
])("a download of %j is named safely", (title, parameters) => {
  expect(attachment(title, "id", "html")).toBe(`attachment; ${parameters}`);
});

describeInBrowser("an exported page", () => {
  test("is named by the title, is readable in light and dark, and sets prompts apart", async () => {
    const { model, session, context, page } = await startPage();
    model.reply(bash("echo fine"));
    model.reply(bash("false"));
    model.reply(say("# Done\n\n- `a` and [b](https://example.com)\n\n```js\nconst a = f('b', 1); // c\n```"));
    await ask(session, "Go");
    await session.rename("Café: 新/plan");
    const downloading = page.waitForEvent("download");
    await send(page, "/export ");
    const download = await downloading;
    expect(download.suggestedFilename()).toBe("Café 新 plan.html");

    const path = join(temporaryDirectory(), "page.html");
    await download.saveAs(path);
    const exported = await openTab(pathToFileURL(path).href, context);
    const background = (selector) =>
      exported.locator(selector).evaluate((one) => getComputedStyle(one).backgroundColor);
    const backgrounds = {
      light: ["rgb(251, 250, 248)", "rgb(220, 236, 234)"],
      dark: ["rgb(21, 24, 26)", "rgb(24, 48, 52)"],
    };
    for (const [colorScheme, expected] of Object.entries(backgrounds)) {
      await exported.emulateMedia({ colorScheme });
      expect([await background("body"), await background(".user-message")]).toEqual(expected);
      const faint = async () => (await axeFindings(exported)).filter((one) => one.startsWith("color-contrast"));
      // Some of pi's colours change gradually.
      await expect.poll(faint).toEqual([]);
    }
  });
});
