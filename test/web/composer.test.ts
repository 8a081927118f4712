import { expect, test } from "vitest";
import { PIXEL, put, putInPi } from "../support/files.ts";
import { gate, say } from "../support/services/model.ts";
import { lines, until } from "../support/views.ts";
import {
  button,
  chooseModel,
  describeInBrowser,
  dialog,
  drawn,
  PHONE,
  promptBox,
  queueRows,
  send,
  shows,
  startPage,
  transcript,
} from "../support/web/browser.ts";

describeInBrowser("the composer", () => {
  test("the Enter that ends an IME composition does not send, in Chrome's order of events or Safari's", async () => {
    const { context, session, page } = await startPage();
    const devtools = await context.newCDPSession(page);
    const enter = () =>
      devtools.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter", windowsVirtualKeyCode: 229 });
    const compose = (text) => devtools.send("Input.imeSetComposition", { text, selectionStart: 2, selectionEnd: 2 });
    await promptBox(page).focus();

    await compose("ni");
    await devtools.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter", windowsVirtualKeyCode: 13 });
    await devtools.send("Input.insertText", { text: "你" });
    await compose("hao");
    await devtools.send("Input.insertText", { text: "好" });
    await enter();
    await drawn(page);
    expect(await promptBox(page).inputValue()).toBe("你好");
    await page.keyboard.press("Enter");
    await shows(page, "echo: 你好");
    await session.settled();
    expect(lines(session)).toEqual(["user: 你好", "assistant: echo: 你好"]);
  });

  test("during a run Enter steers and Alt+Enter queues, and a queued prompt can be removed", async () => {
    const { model, session, page } = await startPage();
    model.reply(say("Busy"), gate());
    await send(page, "Go");
    await shows(page, "Busy");
    await send(page, "Steered");
    await promptBox(page).fill("Queued");
    await page.keyboard.press("Alt+Enter");
    const { queue } = await until(session, (view) => view.queue.length === 2);
    expect(queue.map(({ mode }) => mode)).toEqual(["steer", "followUp"]);

    await expect.poll(() => queueRows(page).locator(".tag").allTextContents()).toEqual(["Steer", "Queued"]);
    await button(page, "Remove from the queue").first().click();
    await until(session, (view) => view.queue.length === 1 && view.queue[0].mode === "followUp");
  });

  test("commands and paths are completed, ! runs in the shell, and pi's own commands work", async () => {
    putInPi("prompts/review.md", "Review $1");
    const { host, session, page } = await startPage();
    put(host.workspace, "src/main.ts", "");
    await promptBox(page).pressSequentially("/rev");
    await page.getByRole("option", { name: "/review" }).waitFor();
    await page.keyboard.press("Tab");
    await page.keyboard.type("@mai");
    await page.getByRole("option", { name: "src/main.ts" }).waitFor();
    await page.keyboard.press("Enter");
    await page.keyboard.press("Enter");
    await shows(page, "echo: Review src/main.ts");

    await send(page, "!echo $((6 * 7))");
    await transcript(page).locator(".terminal").getByText("42").waitFor();
    await send(page, "/name Answers");
    await until(session, ({ name }) => name === "Answers");
  });

  test("a long skill is resent and forked as it was typed", async () => {
    putInPi("skills/tidy/SKILL.md", `---\nname: tidy\ndescription: Tidies\n---\n${"Be tidy. ".repeat(5000)}`);
    const { model, session, page } = await startPage();
    model.reply(say("Done"));
    await send(page, "/skill:tidy the docs");
    await shows(page, "Done");
    await session.settled();
    await button(page, "Edit and resend").click();
    expect(await page.getByLabel("Prompt to resend").inputValue()).toBe("/skill:tidy the docs");
    await page.keyboard.press("Escape");
    await button(page, "Fork from here").first().click();
    await expect.poll(() => promptBox(page).inputValue()).toBe("/skill:tidy the docs");
  });

  test("pasted and dropped images outlast a reload, and are sent", async () => {
    const { model, page } = await startPage();
    await promptBox(page).evaluate(
      (box, bytes) => {
        const data = new DataTransfer();
        data.items.add(new File([new Uint8Array(bytes)], "pixel.png", { type: "image/png" }));
        box.dispatchEvent(new ClipboardEvent("paste", { clipboardData: data, bubbles: true }));
        box.dispatchEvent(new DragEvent("drop", { dataTransfer: data, bubbles: true }));
      },
      [...PIXEL],
    );
    await page.getByRole("img", { name: "Attached image 2" }).waitFor();
    await page.reload();
    await page.getByRole("img", { name: "Attached image 2" }).waitFor();
    await send(page, "Look");
    await transcript(page).getByRole("img", { name: "Image 2" }).waitFor();
    await expect.poll(() => model.requests.length).toBe(1);
    expect(model.context[0].content.filter(({ type }) => type === "image_url")).toHaveLength(2);
  });

  test("a prompt that is refused comes back to the box, with the reason", async () => {
    const { page } = await startPage({ before: ({ session }) => session.setSpendingCap(0) });
    await send(page, "Too dear");
    await page.getByText(/its spending cap is/).waitFor();
    expect(await promptBox(page).inputValue()).toBe("Too dear");
  });

  test("a command of pi's terminal does not go to the model, and Tab chooses nothing in the menu", async () => {
    const { model, session, page } = await startPage();
    await send(page, "/login ");
    await page.getByText("/login cannot be used here").waitFor();
    model.reply(say("Endless"), gate());
    await send(page, "Go");
    await shows(page, "Endless");
    await button(page, "Session menu").click();
    await page.keyboard.press("Tab");
    await page.getByRole("option", { name: "Stop the run" }).waitFor();
    expect([model.requests.length, session.view.phase]).toEqual([1, "running"]);
  });

  test.each([
    ["/deploy now", "There is no command /deploy."],
    ["!", "No command follows the !."],
  ])("%s goes to the model only if the person says so", async (text, reason) => {
    const { model, page } = await startPage();
    await send(page, text);
    await dialog(page, "Send this to the model?").getByText(reason).waitFor();
    await page.keyboard.press("Enter");
    await dialog(page).waitFor({ state: "hidden" });
    expect([await promptBox(page).inputValue(), model.requests]).toEqual([text, []]);

    await button(page, "Send").click();
    await button(page, "Send as a prompt").click();
    await shows(page, `echo: ${text}`);
  });

  test("a path that starts with a slash is a prompt, @ gives the plain path, and Enter leaves @me alone", async () => {
    const { host, page } = await startPage();
    for (const name of ["README.md", "!old/run.sh", "my notes/a.txt", "my notes/to do.txt"])
      put(host.workspace, name, "");
    const complete = async (typed, path) => {
      await page.keyboard.type(typed);
      await page.getByRole("option", { name: path, exact: true }).click();
    };
    await promptBox(page).focus();
    await complete("@!o", "!old/");
    await complete("", "!old/run.sh");
    await complete("@my", "my notes/");
    expect(await promptBox(page).inputValue()).toBe('./!old/run.sh "my notes/"');
    await complete("to d", "my notes/to do.txt");
    expect(await promptBox(page).inputValue()).toBe('./!old/run.sh "my notes/to do.txt" ');

    await send(page, "/etc/hosts is wrong");
    await shows(page, "echo: /etc/hosts is wrong");
    await promptBox(page).pressSequentially("please email @me");
    await page.getByRole("option", { name: "README.md" }).waitFor();
    await page.keyboard.press("Enter");
    await transcript(page).getByText("echo: please email @me", { exact: true }).waitFor();
  });

  test("the pickers change the model and the thinking level, and can be read at 360 px during a run", async () => {
    const models = [{ id: "deep", reasoning: true }];
    putInPi("models.json", {
      providers: { p: { baseUrl: "http://127.0.0.1:1", api: "openai-completions", apiKey: "k", models } },
    });
    const { model, session, page } = await startPage({ profile: PHONE });
    model.reply(say("Busy"), gate());
    await session.prompt("Go");
    await shows(page, "Busy");
    await promptBox(page).fill("A draft, for Queue and Steer to show");
    await chooseModel(page, "p/deep");
    await page.getByLabel("Thinking").selectOption("high");
    await until(session, ({ model, thinkingLevel }) => model.id === "deep" && thinkingLevel === "high");
    await expect.poll(() => page.getByLabel("Thinking").inputValue()).toBe("high");
    const isCut = (picker) => {
      const { width } = picker.getBoundingClientRect();
      picker.style.flex = "none";
      return width < picker.getBoundingClientRect().width - 1;
    };
    for (const name of ["Model", "Thinking"]) expect(await page.getByLabel(name).evaluate(isCut), name).toBe(false);
  });
});
