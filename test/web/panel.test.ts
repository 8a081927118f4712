import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { repositoryAt } from "../server/workspace/repositories.ts";
import { put } from "../support/files.ts";
import { button, describeInBrowser, PHONE, startPage } from "../support/web/browser.ts";

const layersInHistory = (page) => page.evaluate(() => history.state?.layers ?? 0);

describeInBrowser("the panel of changes", () => {
  test("on a phone, Back closes the diff and then the panel, and closing by hand leaves no step behind", async () => {
    const { host, page } = await startPage({ profile: PHONE });
    repositoryAt(host.workspace).git("init");
    put(host.workspace, "new.txt", "one\ntwo");
    const address = page.url();
    const row = button(page, /new\.txt\s*\+2/);
    const openDiff = async () => {
      await button(page, "Session menu").click();
      await page.getByRole("option", { name: "Files and changes" }).click();
      await row.click();
      await page.getByText("No newline at the end of the file.").waitFor();
      await expect.poll(() => layersInHistory(page)).toBe(2);
    };

    await openDiff();
    await page.goBack();
    await row.click();
    await page.locator("ins").first().waitFor();
    // This is how Android's Back reaches a dialog.
    await page.keyboard.press("Escape");
    await row.waitFor();
    await expect.poll(() => layersInHistory(page)).toBe(1);
    await page.goBack();
    await page.getByRole("dialog").waitFor({ state: "detached" });
    expect(page.url()).toBe(address);

    await openDiff();
    await button(page, "Close the panel").click();
    await expect.poll(() => layersInHistory(page)).toBe(0);
    expect(page.url()).toBe(address);
  });

  test("an ignored directory and a nested repository are explained", async () => {
    const { host, client, page } = await startPage();
    const { git, commit } = repositoryAt(host.workspace);
    git("init");
    commit({ ".gitignore": "build\n" });
    git("init", "inner");
    await button(page, "Files and changes").click();
    await button(page, /inner\/\s*repository/).click();
    await page.getByText("This is another git repository.").waitFor();
    await button(page, "Back").click();

    mkdirSync(join(host.workspace, "build"));
    const { id } = await client.create({ cwd: join(host.workspace, "build") });
    await page.evaluate((id) => location.assign(`#session=${id}`), id);
    await page.getByText("Git ignores this directory").waitFor();
    expect(await page.getByText("Nothing has changed").count()).toBe(0);
  });
});
