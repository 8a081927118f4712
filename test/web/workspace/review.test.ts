import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { contentsOf } from "../../server/workspace/directories.ts";
import { newRepository, putProgram } from "../../server/workspace/repositories.ts";
import { put } from "../../support/files.ts";
import { textOfMessage } from "../../support/services/model.ts";
import { SOAKING } from "../../support/soak.ts";
import {
  button,
  describeInBrowser,
  dialog,
  doubleClick,
  drawn,
  promptBox,
  send,
  shows,
} from "../../support/web/browser.ts";
import { recordsIn } from "../../support/web/kept.ts";
import { isFocused, numbered, startProjectPage } from "./pages.ts";

const WAIT_FOR_GO = "while [ -d .git ] && [ ! -e .git/go ]; do sleep 0.05; done";

const file = (page, name) => page.getByRole("region", { name, exact: true });

async function openReview(page) {
  await button(page, "Review").press("Enter");
  await page.getByLabel("Changes to review").selectOption("commit");
}

describeInBrowser("the review", () => {
  test("shows words, renames and more context, and sends comments that outlasted a reload as one prompt", async () => {
    const { page, model, turn } = await startProjectPage({ "a.txt": numbered(60), "old.txt": numbered(9, "moved") });
    await turn("sed -i 's/^line 30$/line thirty/' a.txt; mv old.txt new.txt; git add -A; git commit -qm work");
    await button(page, "Review this turn").click();
    const a = file(page, "a.txt");
    await expect.poll(() => a.locator(".changed").allTextContents()).toEqual(["30", "thirty"]);
    expect(await a.locator(".diff-row:has(ins):has(del)").count()).toBe(1);
    await file(page, "new.txt").getByText("old.txt → new.txt").waitFor();
    await button(a, "26 unchanged lines").click();
    await button(a, "6 unchanged lines").waitFor();

    await button(a, "Comment on line 30").click();
    await page.keyboard.type("Use <b>digits</b>");
    await button(a, "Comment on removed line 30").click();
    await page.keyboard.type("Keep this");
    await page.reload();
    await turn("sed -i '1i new first line' a.txt");
    await button(page, "Review").click();
    expect(await page.getByLabel("Comment on a.txt:31").inputValue()).toBe("Use <b>digits</b>");

    await button(page, "Send 2 comments").click();
    await page.getByLabel("Anything else").fill("Be brief.");
    await page.keyboard.press("Escape");
    await button(page, "Send 2 comments").press("Enter");
    await doubleClick(button(dialog(page, "Send the comments"), "Send 2 comments"));
    await shows(page, "echo: Please address");
    expect(
      model.context
        .filter(({ role }) => role === "user")
        .slice(2)
        .map(textOfMessage),
    ).toEqual([
      "Please address these review comments.\n\nBe brief.\n\na.txt, removed line 30\n> line 30\n\nKeep this\n\na.txt:31\n> line thirty\n\nUse <b>digits</b>",
    ]);
  });

  test("a comment keeps its line among equal ones, and its text and the focus when the line or the file goes", async () => {
    const source = Array.from({ length: 30 }, (_, at) => `function f${at}() {\n  return null;\n}\n`).join("");
    const { page, root, turn } = await startProjectPage({ "a.js": source, "b.txt": "" });
    put(root, "a.js", source.replace("f20", "g20"));
    put(root, "b.txt", numbered(60));
    await openReview(page);
    const [a, b] = [file(page, "a.js"), file(page, "b.txt")];
    await button(a, /unchanged lines/).click();
    await button(a, "Comment on line 44").first().click();
    await page.keyboard.type("Not null");
    await page.goBack();
    await dialog(page, "Review").waitFor({ state: "detached" });
    await openReview(page);
    await a.locator(".comment").getByText("a.js:44 return null;").waitFor();

    await button(b, "Comment on line 49").focus();
    await page.keyboard.press("ArrowDown");
    expect(await b.locator(".diff-number[tabindex='0']").getAttribute("data-number")).toBe("50");
    await page.keyboard.press("Enter");
    await page.keyboard.type("one ");
    await turn("sed -i 's/^line 50$/fifty/' b.txt");
    await b.locator(".diff-row:has-text('fifty') + .comment").waitFor();
    await page.keyboard.type("two ");
    await turn("git commit -qm b b.txt; echo 1 > c.txt");
    await file(page, "c.txt").waitFor();
    await page.keyboard.type("three");
    expect(await page.getByLabel("Comment on b.txt:50").inputValue()).toBe("one two three");
    await page.keyboard.press("Escape");
    await b.waitFor({ state: "detached" });
    expect(await isFocused(file(page, "c.txt").locator("[aria-expanded]"))).toBe(true);
    expect(await page.getByLabel("Comment on a.js:44").count()).toBe(1);
  });

  test.runIf(SOAKING)(
    "draws only what is near among many files, and keeps the reader's line in place while the agent works above it",
    async () => {
      const { page, root, turn } = await startProjectPage({ "file-250": numbered(80) });
      const [first, end] = SOAKING ? [100, 600] : [350, 450];
      for (let number = first; number < end; number++) put(root, `file-${number}`, numbered(40, "new"));
      await openReview(page);
      await button(page.getByRole("navigation", { name: "Changed files" }), /file-400/).click();
      const reading = file(page, "file-400").getByText("new 20", { exact: true });
      await reading.evaluate((line) => line.scrollIntoView());
      await file(page, "file-399").locator("ins").first().waitFor();
      await drawn(page);
      const { y } = await reading.boundingBox();
      expect(await page.locator(".diff-row").count()).toBeLessThan(400);
      expect(await page.locator(".review nav [tabindex='0']").count()).toBe(1);

      await turn("seq 25 > file-000; seq 9 >> file-399; sed -i '1i inserted' file-400");
      await file(page, "file-400").getByText("inserted").waitFor();
      await file(page, "file-000").waitFor();
      await drawn(page);
      expect(Math.abs((await reading.boundingBox()).y - y)).toBeLessThan(2);
    },
  );

  test("discards and brings back a file, shows a hook's refusal, commits the chosen files and pushes", async () => {
    const { page, root, git } = await startProjectPage({ "a.txt": "0", "b.txt": "0" });
    const remote = newRepository("--bare");
    putProgram(remote.root, "hooks/post-receive", "echo https://forge.example/pull/new/main");
    git("remote", "add", "origin", remote.root);
    for (const name of ["a.txt", "b.txt"]) put(root, name, "1");
    await button(page, "Files and changes").click();
    await button(page, "Review all").click();
    const review = dialog(page, "Review");

    await button(file(page, "a.txt"), "Discard").focus();
    await doubleClick(button(file(page, "a.txt"), "Discard"));
    await file(page, "a.txt").waitFor({ state: "detached" });
    expect(await isFocused(file(page, "b.txt").locator("[aria-expanded]"))).toBe(true);
    expect(contentsOf(root)).toEqual({ "a.txt": "0", "b.txt": "1" });
    await button(review, "Undo").click();
    await dialog(page, "Undo").getByText("a.txt", { exact: true }).waitFor();
    // The file that comes back takes the place of another, so its Discard does not work at first.
    const disabledAtFirst = page.waitForFunction(() => document.querySelector("[data-path='a.txt'] .quiet")?.outerHTML);
    await dialog(page, "Undo").locator("[type=submit]").click();
    expect(await (await disabledAtFirst).jsonValue()).toContain('aria-disabled="true"');

    putProgram(root, ".git/hooks/pre-commit", `${WAIT_FOR_GO}; echo '<b>lint</b> failed'; exit 1`);
    await button(review, "Commit").click();
    await page.getByLabel("Commit message").fill("Change a");
    await page.getByRole("checkbox", { name: /b\.txt/ }).uncheck();
    await button(page, "Commit 1 file").click();
    await button(page, "Hide").click();
    await review.getByText("Committing…").waitFor();
    await page.reload();
    await openReview(page);
    await review.getByText("Committing…").waitFor();
    put(root, ".git/go", "");
    await expect
      .poll(async () => {
        // The review is read again when the window gets the focus, which saves waiting for its next reading.
        await page.evaluate(() => dispatchEvent(new Event("focus")));
        return button(review, "The commit was refused").count();
      })
      .toBe(1);
    await button(review, "Commit").click();
    await page.getByRole("alert").getByText("<b>lint</b> failed").waitFor();
    await page.getByRole("checkbox", { name: /b\.txt/ }).uncheck();
    rmSync(join(root, ".git/hooks/pre-commit"));
    put(root, "a.txt", "1\n2\n");
    await button(page, "Commit 1 file").press("Enter");
    await dialog(page, "Commit").getByText("changed since they were listed: a.txt").waitFor();
    await page.getByRole("checkbox", { name: /a\.txt.*\+2/ }).waitFor();
    await button(page, "Commit 1 file").press("Enter");
    await file(page, "a.txt").waitFor({ state: "detached" });

    await button(review, "Push").press("Enter");
    const push = dialog(page, "Push");
    await push.getByText("of main to origin").waitFor();
    git("checkout", "-b", "other");
    await button(push, "Push").press("Enter");
    await push.getByText("of other to origin").waitFor();
    expect(remote.git("branch")).toBe("");
    await button(push, "Push").press("Enter");
    await dialog(page, "Pushed other to origin").waitFor();
    const link = page.getByRole("link", { name: "Open a pull request" });
    expect(await link.getAttribute("href")).toBe("https://forge.example/pull/new/main");
    expect(remote.git("log", "-1", "--format=%s", "--name-only", "other")).toBe("Change a\n\na.txt\n");
  });

  test("any file can be attached to a prompt, and is still attached after a reload", async () => {
    const { page } = await startProjectPage({ a: "" });
    await page
      .locator("[type=file]")
      .setInputFiles({ name: "data.csv", mimeType: "text/csv", buffer: Buffer.from("1,2") });
    await button(page, "Remove data.csv").waitFor();
    await expect.poll(async () => (await recordsIn(page, "keyval-store", "keyval")).length).toBe(1);
    await promptBox(page).fill("x");
    await page.reload();
    await button(page, "Remove data.csv").waitFor();
    await send(page, "Read it");
    await shows(page, /Attached file: \S+\/data\.csv/);
    expect(await button(page, "Remove data.csv").count()).toBe(0);
  });
});
