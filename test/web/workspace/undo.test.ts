import { existsSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { contentsOf } from "../../server/workspace/directories.ts";
import { put } from "../../support/files.ts";
import { bash, gate, say } from "../../support/services/model.ts";
import { SOAKING } from "../../support/soak.ts";
import {
  button,
  command,
  describeInBrowser,
  dialog,
  promptBox,
  send,
  shows,
  sidebar,
} from "../../support/web/browser.ts";
import { startProjectPage } from "./pages.ts";

describeInBrowser("undo and worktrees", () => {
  test("a rewind does what its preview showed, and can be undone after a reload; Edit and resend offers it", async () => {
    const { page, root, turn } = await startProjectPage({ a: "0", b: "0" });
    await turn("printf 1 > a; printf 1 > b");
    await button(page, "Rewind to here").click();
    const rewind = dialog(page, "Rewind");
    await rewind.getByRole("checkbox", { name: /^b/ }).waitFor();
    put(root, "b", "mine");
    await button(rewind, "Rewind").click();
    await rewind.getByRole("checkbox", { name: /^b Somebody has changed it since/ }).uncheck();
    await button(rewind, "Rewind").press("Enter");
    await page.getByText("Nothing here yet").waitFor();
    expect(contentsOf(root)).toEqual({ a: "0", b: "mine" });
    await expect.poll(() => promptBox(page).inputValue()).toBe("printf 1 > a; printf 1 > b");

    await page.reload();
    await promptBox(page).waitFor();
    await command(page, "undo a rewind");
    await button(page, "Undo").click();
    await page.getByRole("checkbox", { name: /^a/ }).waitFor();
    await button(page, "Undo").press("Enter");
    await shows(page, "Done.");
    expect(contentsOf(root)).toEqual({ a: "1", b: "mine" });
    await expect.poll(() => promptBox(page).inputValue()).toBe("");

    await button(page, "Edit and resend").click();
    await page.getByLabel("Prompt to resend").fill("Try again");
    await page.getByRole("checkbox", { name: /First rewind the 2 files/ }).check();
    await button(page, "Resend").click();
    await shows(page, "echo: Try again");
    expect(contentsOf(root)).toEqual({ a: "0", b: "0" });

    rmSync(root, { recursive: true });
    await button(page, "Rewind to here").click();
    await rewind.getByText("The files cannot be rewound.").waitFor();
    expect(await rewind.getByRole("checkbox", { name: /^The files/ }).isChecked()).toBe(false);
  });

  test("New session warns of a running session, one switch gives a worktree, and archiving offers to remove it", async () => {
    const { page, model, session, client, git } = await startProjectPage({ a: "0", ".gitignore": ".env" });
    const held = gate();
    model.reply(held, say("Done."));
    await session.prompt("Long job");
    await held.reached;
    await page.getByRole("link", { name: "New session" }).click();
    const warning = page.getByText("“Long job” is running in this directory");
    await warning.waitFor();
    await page.getByRole("checkbox", { name: /worktree/ }).check();
    await warning.waitFor({ state: "detached" });

    model.reply(bash("printf 1 > a; touch .env"));
    await send(page, "Fix the tests");
    await shows(page, "echo:");
    await sidebar(page)
      .getByRole("link", { name: /Fix the tests pier\/fix-the-tests/ })
      .waitFor();
    expect(await sidebar(page).getByRole("heading", { level: 2 }).count()).toBe(1);
    const { cwd } = (await client.list()).sessions.find(({ worktree }) => worktree);

    await command(page, "archive");
    await page.getByText("It has uncommitted changes: a.").waitFor();
    await page.getByRole("checkbox", { name: "Remove the worktree too" }).check();
    await page.getByText("lost for good: .env").waitFor();
    await button(page, "Archive").click();
    await page.getByText("This session is archived.").waitFor();
    expect([existsSync(cwd), git("show", "pier/fix-the-tests-saved:a")]).toEqual([false, "1"]);

    await button(page, "Restore the worktree").click();
    await shows(page, "restored the worktree");
    expect(contentsOf(cwd).a).toBe("1");
    held.open();
  });

  test.runIf(SOAKING)("a removal that something else stands in the way of does not stop the run", async () => {
    const { page, model, client } = await startProjectPage({ a: "0" });
    const session = await client.create({ name: "Branched", worktree: true });
    const held = gate();
    model.reply(held, say("Done."));
    await session.prompt("Long job");
    await held.reached;
    const { id } = await session.shell("sleep 600");
    await sidebar(page)
      .getByRole("link", { name: /Branched/ })
      .click();
    await shows(page, "Long job");
    await command(page, "remove the worktree");
    await button(dialog(page, "Remove"), "Remove").click();
    await dialog(page, "Remove").getByText("Nothing was done. A `!` command is running").waitFor();
    expect(session.snapshot.run).toBeTruthy();
    await session.abortShell(id);
    held.open();
  });
});
