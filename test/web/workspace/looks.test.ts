import { test } from "vitest";
import { putProgram } from "../../server/workspace/repositories.ts";
import { put } from "../../support/files.ts";
import { configureGit, runTurn } from "../../support/projects.ts";
import { button, describeInBrowser, shows, startPage } from "../../support/web/browser.ts";
import { checkScreen, chooseInMenu, LOOKS } from "../../support/web/looks.ts";
import { showcase } from "../../support/web/showcase.ts";
import { terminalShows } from "./pages.ts";

describeInBrowser("the screens for work on files", () => {
  test.each(LOOKS)("%s, on a %s: each passes axe, and fits", async (colorScheme, device, screen) => {
    configureGit();
    const profile = { ...screen, colorScheme, reducedMotion: "reduce" };
    const { page, model, session } = await startPage({ before: showcase, profile });
    const { cwd } = session.snapshot;
    const check = (name) => checkScreen(page, colorScheme, device, name);
    await runTurn(
      model,
      session,
      "mkdir test; printf 'test(\"waits\", () => {\\n  expect(backoff(1)).toBeLessThan(500);\\n});\\n' > test/backoff.test.ts",
    );
    put(cwd, "test/backoff.test.ts", "// To do\n");

    await chooseInMenu(page, "Review the changes");
    await page.locator(".review ins span[style*=keyword]").first().waitFor();
    await button(page, "Comment on line 5").last().click();
    await page.keyboard.type("Can this be zero?");
    await check("review");
    putProgram(
      cwd,
      ".git/hooks/pre-commit",
      "printf 'src/backoff.ts:1 \\033[31merror\\033[0m Name the unit\\n'; exit 1",
    );
    await button(page, "Commit").click();
    await page.getByLabel("Commit message").fill("Add jitter");
    await button(page, "Commit 2 files").click();
    await page.getByText("git refused").waitFor();
    await check("commit");
    await page.keyboard.press("Escape");
    await button(page, "Close the review").click();

    await button(page, "Rewind to here").last().click();
    await page.getByText("Somebody has changed it since.").waitFor();
    await check("rewind");
    await page.keyboard.press("Escape");

    await chooseInMenu(page, "Terminals");
    await terminalShows(page, /[$#]/);
    await page.keyboard.type("git -c color.ui=always --no-pager diff\n");
    await terminalShows(page, "full jitter");
    await check("terminal");
    await button(page, /Hide the terminals/).click();

    await page.evaluate((cwd) => localStorage.setItem("pier / new directory", JSON.stringify(cwd)), cwd);
    await page.goto(page.url().replace(/#.*/, "#new"));
    await page.reload();
    await page.getByRole("checkbox", { name: /worktree/ }).check();
    await page.getByLabel("Base of the worktree").waitFor();
    await check("new-worktree");
    await page.getByLabel("Prompt", { exact: true }).fill("Upgrade the linter");
    await button(page, "Send").click();
    await shows(page, "echo: Upgrade");
    await chooseInMenu(page, "Delete");
    await page.getByRole("checkbox", { name: "Remove the worktree too" }).check();
    await page.getByText("The branch is deleted").waitFor();
    await check("remove-worktree");
  });
});
