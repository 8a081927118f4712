import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { installExtension, put } from "../support/files.ts";
import { scriptModel, startServer } from "../support/pier.ts";
import { bash } from "../support/services/model.ts";
import { until } from "../support/views.ts";
import {
  button,
  command,
  describeInBrowser,
  dialog,
  newProfile,
  openTab,
  promptBox,
  send,
  shows,
  startPage,
  transcript,
} from "../support/web/browser.ts";

const GUARD = `export default (pi) => pi.on("tool_call", () => ({ block: true, reason: "The project says no" }));`;

describeInBrowser("extensions", () => {
  test("a notice from the session's start shows once, scrolls, and leaves Send free", async () => {
    installExtension(`pi.on("session_start", (_, { ui }) => {
      ui.notify(Array.from({ length: 70 }, (_, line) => "Line " + line).join("\\n"));
    });`);
    await scriptModel();
    const { url, token } = await startServer();
    const page = await openTab(`${url}/#token=${token}`);
    await send(page, "Hello");
    await shows(page, "echo: Hello");
    const notice = page.locator(".toast p");
    expect(await notice.textContent()).toMatch(/^Line 0\n.*Line 69$/s);
    await notice.press("End");
    await expect.poll(() => notice.evaluate(({ scrollTop }) => scrollTop)).toBeGreaterThan(0);
    const { y, height } = await page.locator(".toast").boundingBox();
    expect(y + height).toBeLessThan((await promptBox(page).boundingBox()).y);

    await page.reload();
    await shows(page, "echo: Hello");
    expect(await notice.count()).toBe(0);
  });

  test("a status and a title are shown, also after a restart", async () => {
    installExtension(`pi.registerCommand("go", { handler: async (_, { ui }) => {
      ui.setStatus("s", "Plan mode");
      ui.setTitle("Planning");
    } });`);
    const { host, page } = await startPage();
    await send(page, "/go ");
    await page.getByText("Plan mode").waitFor();
    await host.restart();
    await page.reload();
    await page.getByText("Plan mode").waitFor();
    await page.getByText("Planning ·").waitFor();
  });

  test("a prefill goes to the person who asked, and an editor keeps its text over a reload", async () => {
    installExtension(`pi.registerCommand("fill", { handler: async (_, { ui }) => ui.setEditorText("Prefilled") });
      pi.registerCommand("note", { handler: async (_, { ui }) => ui.setEditorText(await ui.editor("Note", "Start")) });`);
    const { client, session, page } = await startPage();
    const guest = await openTab((await client.share(session.id, { role: "driver" })).url, await newProfile());
    await promptBox(guest).fill("Mine");
    await send(page, "/fill ");
    await expect.poll(() => promptBox(page).inputValue()).toBe("Prefilled");

    await send(page, "/note ");
    await page.getByRole("textbox", { name: "Note" }).fill("Much typing");
    await page.reload();
    await button(page, "Submit").click();
    await expect.poll(() => promptBox(page).inputValue()).toBe("Much typing");
    await shows(guest, "answered");
    expect(await promptBox(guest).inputValue()).toBe("Mine");
  });

  test("trust is asked before the first prompt runs, and can be changed later", async () => {
    const model = await scriptModel();
    const host = await startServer();
    put(host.workspace, ".pi/extensions/guard.js", GUARD);
    const page = await openTab(`${host.url}/#token=${host.token}`);
    model.reply(bash("touch made"));
    await send(page, "Go");
    const question = dialog(page, "Load this project's pi set-up?");
    await question.waitFor();
    expect(model.requests).toEqual([]);
    await button(question, "In this session").click();
    await shows(page, "echo: The project says no");
    expect(existsSync(join(host.workspace, "made"))).toBe(false);

    const client = await host.connect();
    const session = await client.attach((await client.list()).sessions[0].id);
    await session.settled();
    await command(page, "trust");
    await button(question, "Not in this session").click();
    await until(session, ({ trust }) => trust === "untrusted");
    model.reply(bash("touch made"));
    await send(page, "Again");
    await expect.poll(() => existsSync(join(host.workspace, "made"))).toBe(true);
  });

  test("a first prompt whose trust question is cancelled waits in the box", async () => {
    const model = await scriptModel();
    const host = await startServer();
    put(host.workspace, ".pi/extensions/guard.js", GUARD);
    const page = await openTab(`${host.url}/#token=${host.token}`);
    await send(page, "Go");
    await button(dialog(page), "Cancel").click();
    await transcript(page).waitFor();
    await expect.poll(() => promptBox(page).inputValue()).toBe("Go");
    expect(model.requests).toEqual([]);
  });
});
