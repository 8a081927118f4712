import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect } from "vitest";
import { bundleSandboxes, sandboxTest as test } from "../../support/sandboxes.ts";
import { SOAKING } from "../../support/soak.ts";
import {
  axeFindings,
  button,
  command,
  describeInBrowser,
  dialog,
  doubleClick,
  PHONE,
  send,
  shows,
} from "../../support/web/browser.ts";
import { startProjectPage } from "./pages.ts";

beforeEach(bundleSandboxes);

const FILES = { "a.txt": "one\n" };
const HOUR_MS = 3_600_000;

const refusalOf = (page, host) => page.getByText(`The sandbox was not allowed to reach ${host}`);

describeInBrowser("a sandbox", () => {
  test("is chosen for a new session, whose owner answers refused hosts, commits and takes the commit out", async () => {
    const { page, root, git } = await startProjectPage(FILES, { server: { workers: true } });
    await command(page, "New session");
    await page.getByLabel("In a sandbox").check();
    await send(page, "Hello");
    await shows(page, "echo: Hello");
    await page.getByText(`In a sandbox · ${root}`).waitFor();

    await send(page, "!echo two >>a.txt; curl -s http://unwanted.invalid; curl -s http://wanted.invalid");
    await refusalOf(page, "wanted.invalid").waitFor();
    await doubleClick(button(page, "Allow"));
    await refusalOf(page, "unwanted.invalid").waitFor();
    await button(page, "Dismiss").click();
    await refusalOf(page, "unwanted.invalid").waitFor({ state: "detached" });
    await command(page, "The sandbox's network");
    const allowed = page.getByRole("list", { name: "Allowed domains" });
    await expect.poll(() => allowed.locator("span").allTextContents()).toEqual(["wanted.invalid"]);
    await button(allowed, "Remove").click();
    await allowed.waitFor({ state: "detached" });
    await page.keyboard.press("Escape");

    await button(page, "Review").click();
    const review = dialog(page, "Review");
    await button(review, "Commit").click();
    expect(await button(review, "Take out").count()).toBe(0);
    await page.getByLabel("Commit message").fill("Add a line");
    await button(page, "Commit 1 file").click();
    await button(review, "Take out").click();
    const asking = dialog(page, "Take the commits out");
    const branch = await asking.getByText(/^pier\/hello-/).textContent();
    git("checkout", "-b", branch);
    await button(asking, "Take out").click();
    await asking.getByText("git refused").waitFor();
    await page.reload();
    await button(page, "Review").click();
    await button(review, "The take-out was refused").waitFor();

    git("checkout", "main");
    await button(review, "Take out").click();
    await doubleClick(button(asking, "Take out"));
    await dialog(page, `The commits are on ${branch}`).waitFor();
    expect(git("log", "--format=%s", branch)).toBe("Add a line\ncommit\n");
    expect(readFileSync(join(root, "a.txt"), "utf8")).toBe("one\n");
  });

  test.runIf(SOAKING)(
    "is offered on a phone before a driver's link is made, and the link keeps what was chosen for it",
    async () => {
      const { page, client, session } = await startProjectPage(FILES, { server: { workers: true }, profile: PHONE });
      await command(page, "Share");
      const share = dialog(page, "Share this session");
      await share.getByPlaceholder("A name").fill("Bo");
      await share.getByLabel("Who can").selectOption("driver");
      await share.getByLabel("Expires").selectOption("1 hour");
      await button(share, "Sandbox it first").click();
      await doubleClick(button(page, "Move"));
      await share.getByText("spend without limit").waitFor();
      await session.setSpendingCap(5);
      await share.getByText("spend up to its cap of $5").waitFor();
      expect(await axeFindings(page)).toEqual([]);

      await button(share, "Make a link").click();
      await button(share, "Revoke").waitFor();
      const [link] = await client.links(session.id);
      expect(link).toMatchObject({ label: "Bo", role: "driver" });
      expect(link.expiresAt).toBeLessThanOrEqual(Date.now() + HOUR_MS);

      await page.keyboard.press("Escape");
      await command(page, "Delete");
      await dialog(page, "Delete the session?").getByText("every file and commit that was not taken out").waitFor();
    },
  );
});
