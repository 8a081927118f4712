import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { put, putInPi } from "../support/files.ts";
import { startServer } from "../support/pier.ts";
import { call } from "../support/services/model.ts";
import { conversation, header, toJsonl } from "../support/session-files.ts";
import { ask } from "../support/views.ts";
import {
  button,
  chooseModel,
  command,
  describeInBrowser,
  openTab,
  promptBox,
  send,
  shows,
  sidebar,
  startPage,
} from "../support/web/browser.ts";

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

  test("New session keeps its place, text, directory and model over a reload, and starts from them next time", async () => {
    putInPi("models.json", {
      providers: {
        p: { baseUrl: "http://127.0.0.1:1", api: "openai-completions", apiKey: "k", models: [{ id: "deep" }] },
      },
    });
    const { client, host, session, page } = await startPage({ before: ({ session }) => ask(session, "Old") });
    put(host.workspace, "app/file", "");
    const openNew = () => page.getByRole("link", { name: "New session" }).click();
    const choices = async () => {
      await button(page, "Directory: app").waitFor();
      await button(page, "Model: deep").waitFor();
    };
    await openNew();
    await button(page, /^Directory: pier-/).click();
    await button(page, "app").click();
    await button(page, "Use this directory").click();
    await chooseModel(page, "p/deep");
    await promptBox(page).fill("!pwd");
    await page.reload();
    await choices();
    await promptBox(page).press("Enter");
    await shows(page, join(host.workspace, "app"));
    expect(page.url()).not.toContain(session.id);
    const made = await client.attach(new URLSearchParams(new URL(page.url()).hash.slice(1)).get("session"));
    expect(made.snapshot.model.id).toBe("deep");

    await openNew();
    await page.reload();
    await choices();
    await sidebar(page).getByRole("link", { name: /^Old/ }).click();
    await shows(page, "echo: Old");
  });

  test("a fork at a prompt is named and marked as one, and has the prompt ready to send", async () => {
    const { page } = await startPage({
      before: async ({ session }) => {
        for (const text of ["First", "Second"]) await ask(session, text);
      },
    });
    await page.locator(".prompt").filter({ hasText: "Second" }).getByLabel("Fork from here").click();
    await page.getByRole("heading", { name: "First (fork)" }).waitFor();
    await sidebar(page).getByRole("link", { name: "Fork First (fork)" }).waitFor();
    expect(await promptBox(page).inputValue()).toBe("Second");
    await promptBox(page).pressSequentially(", changed");
    await page.keyboard.press("Enter");
    await shows(page, /echo: .*changed/);
    expect(await page.getByText("echo: Second", { exact: true }).count()).toBe(0);

    await page.getByRole("link", { name: "Forked from First" }).click();
    await shows(page, "echo: Second");
    await command(page, "rename");
    expect(await page.getByLabel("Name", { exact: true }).inputValue()).toBe("First");
  });

  test("a cap on a model with no price comes with a warning", async () => {
    const { page } = await startPage();
    await command(page, "approvals");
    await page.getByRole("dialog").getByText("has no price").waitFor();
    await page.getByLabel(/Stop once/).fill("5");
    await page.keyboard.press("Enter");
    await page.getByRole("main").getByRole("status").getByText("has no price").waitFor();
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
