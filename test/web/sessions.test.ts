import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { button, describeInBrowser, openTab, promptBox, send, shows, startPage } from "../support/browser.ts";
import { put, putInPi } from "../support/files.ts";
import { call } from "../support/model.ts";
import { startServer } from "../support/pier.ts";
import { conversation, header, toJsonl } from "../support/session-files.ts";
import { ask } from "../support/views.ts";

const sidebar = (page) => page.getByRole("navigation", { name: "Sessions" });

async function command(page, words) {
  await page.keyboard.press("Control+k");
  await page.keyboard.type(words);
  await page.keyboard.press("Enter");
}

describeInBrowser("sessions", () => {
  test("a first visit explains itself and the demo, and starts a session in a chosen directory", async () => {
    const { url, token, workspace } = await startServer();
    put(workspace, "app/file", "");
    const page = await openTab(url);
    await page.getByLabel("Link or token").fill(`${url}/#token=${token}`);
    await page.keyboard.press("Enter");
    await page.getByText("a scripted demo answers").waitFor();
    await button(page, /^Directory: pier-/).click();
    await button(page, "app").click();
    await button(page, "Use this directory").click();
    await button(page, "Directory: app").waitFor();
    await send(page, "Hello");
    await shows(page, "To talk to a real model");
    await sidebar(page).getByRole("heading", { name: "app" }).waitFor();
    expect(page.url()).toMatch(/#session=/);
  });

  test("by keyboard alone: rename, export, archive and delete", async () => {
    const { client, session, page } = await startPage({ before: ({ session }) => ask(session, "Hello") });
    await command(page, "rename");
    await page.keyboard.type("Plans");
    await page.keyboard.press("Enter");
    await sidebar(page).getByRole("link", { name: /Plans/ }).waitFor();

    const download = page.waitForEvent("download");
    await command(page, "export for");
    expect(readFileSync(await (await download).path(), "utf8")).toContain(session.id);
    await command(page, "archive");
    await page.getByText("This session is archived.").waitFor();
    await sidebar(page).getByText("Archived", { exact: true }).press("Enter");
    await sidebar(page).locator("details").getByRole("link", { name: /Plans/ }).waitFor();
    await command(page, "delete");
    await button(page, "Delete").press("Enter");
    await page.getByRole("heading", { name: "Start a session" }).waitFor();
    expect((await client.list({ archived: true })).sessions).toEqual([]);
  });

  test("a session that has moved on is marked unread until it is opened", async () => {
    const { client, page } = await startPage();
    await ask(await client.create(), "Elsewhere");
    await sidebar(page).getByRole("link", { name: "Elsewhere Unread" }).click();
    await shows(page, "echo: Elsewhere");
    await page.goBack();
    await page.getByText("Nothing here yet").waitFor();
    expect(await page.getByRole("img", { name: "Unread" }).count()).toBe(0);
  });

  test("pi's own sessions are listed, and opening one imports it and offers to move it", async () => {
    putInPi("sessions/--gone--/a.jsonl", `\ufeff${toJsonl([header(), ...conversation(2)])}`);
    putInPi("sessions/--gone--/broken.jsonl", "{");
    const outside = putInPi("outside.jsonl", toJsonl([header({ id: "other" })]));
    const { client, page } = await startPage();
    await button(page, /^text 0/).click();
    await shows(page, "text 1");
    await button(page, "Choose a directory").click();
    await button(page, "Use this directory").click();
    await page.getByText("cannot run").waitFor({ state: "hidden" });
    await send(page, "On");
    await shows(page, "echo: On");
    expect((await client.piSessions()).sessions).toEqual([]);
    for (const file of [outside, "../outside.jsonl"])
      await expect(client.importPiSession(file)).rejects.toMatchObject({ code: "not_found" });
  });

  test("the side panel follows the agent's changes", async () => {
    const { model, host, page } = await startPage();
    execFileSync("git", ["init", "--quiet", host.workspace]);
    await button(page, "Files and changes").click();
    await page.getByText("Nothing has changed").waitFor();
    model.reply(call("write", { path: join("src", "new.ts"), content: "export {};\n" }));
    await promptBox(page).focus();
    await send(page, "Go");
    const panel = page.getByRole("complementary");
    await panel.getByRole("button", { name: /src\/new\.ts/ }).click();
    await panel.locator("ins").getByText("export").waitFor();
  });
});
