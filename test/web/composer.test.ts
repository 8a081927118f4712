import { expect, test } from "vitest";
import { button, describeInBrowser, drawn, promptBox, send, shows, startPage, transcript } from "../support/browser.ts";
import { PIXEL, put, putInPi } from "../support/files.ts";
import { gate, say } from "../support/model.ts";
import { lines, until } from "../support/views.ts";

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

  test("during a run Enter steers and Alt+Enter queues, and a queued prompt can be edited or removed", async () => {
    const { model, session, page } = await startPage();
    model.reply(say("Busy"), gate());
    await send(page, "Go");
    await shows(page, "Busy");
    await send(page, "Steered");
    const long = "Queued ".repeat(100);
    await promptBox(page).fill(long);
    await page.keyboard.press("Alt+Enter");
    const { queue } = await until(session, (view) => view.queue.length === 2);
    expect(queue.map(({ mode }) => mode)).toEqual(["steer", "followUp"]);

    await expect.poll(() => button(page, "Edit queued prompt").count()).toBe(2);
    await button(page, "Edit queued prompt").last().click();
    await expect.poll(() => promptBox(page).inputValue()).toBe(long);
    await button(page, "Remove from the queue").click();
    await until(session, (view) => view.queue.length === 0);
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
    await shows(page, "echo: Review @src/main.ts");

    await send(page, "!echo $((6 * 7))");
    await transcript(page).locator(".terminal").getByText("42").waitFor();
    await send(page, "/name Answers");
    await until(session, ({ name }) => name === "Answers");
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

  test("the pickers change the model and the thinking level", async () => {
    const models = [{ id: "deep", reasoning: true }];
    putInPi("models.json", {
      providers: { p: { baseUrl: "http://127.0.0.1:1", api: "openai-completions", apiKey: "k", models } },
    });
    const { session, page } = await startPage();
    await page.getByLabel("Model").selectOption("p/deep");
    await page.getByLabel("Thinking").selectOption("high");
    await until(session, ({ model, thinkingLevel }) => model.id === "deep" && thinkingLevel === "high");
  });
});
