import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { temporaryDirectory } from "../support/files.ts";
import { invite } from "../support/pier.ts";
import {
  button,
  command,
  describeInBrowser,
  dialog,
  doubleClick,
  goOffline,
  goOnline,
  openTab,
  startPage,
  transcript,
} from "../support/web/browser.ts";
import { checkScreen, LOOKS } from "../support/web/looks.ts";

const server = { editableWorkspaces: true };
const OPEN = "Add or remove workspaces";
const rows = (page) => page.getByRole("list", { name: "Workspaces" }).getByRole("listitem");
const field = (page) => page.getByLabel("Directory to add");

async function openFromPreferences(page) {
  await command(page, "Preferences");
  await button(page, OPEN).click();
  await rows(page).first().waitFor();
}

describeInBrowser("workspaces", () => {
  test("a directory that the picker refuses is added from there, and given up when it is removed", async () => {
    const { page, client, host } = await startPage({ server });
    const path = join(process.env.HOME, "code");
    mkdirSync(path);
    await page.getByRole("link", { name: "New session" }).first().click();
    await button(page, /^Directory:/).click();
    await page.getByLabel("Directory on the server").fill(" ~/code/ ");
    await page.getByText("outside the server's workspaces").waitFor();
    await button(page, OPEN).click();
    await doubleClick(button(page, "Add"));
    await page.getByText(`${path} is a workspace.`).waitFor();
    await expect.poll(() => rows(page).count()).toBe(2);
    expect(await page.getByRole("alert").allTextContents()).toEqual([]);

    await page.keyboard.press("Escape");
    await button(page, "Use this directory").click();
    await button(page, "Directory: code").waitFor();
    await page.reload();
    await button(page, "Directory: code").waitFor();

    await client.removeWorkspace(path);
    await button(page, `Directory: ${host.workspace.split("/").at(-1)}`).waitFor();
  });

  test("a mistake and an outage lose nothing that was typed, and a removal asks first", async () => {
    const world = await startPage({ server });
    const { page, client } = world;
    await openFromPreferences(page);
    await field(page).fill("~/none");
    await page.keyboard.press("Enter");
    await page.getByRole("alert").getByText("There is no directory").waitFor();
    expect(await field(page).inputValue()).toBe("~/none");

    const path = temporaryDirectory();
    await field(page).fill(path);
    await goOffline(world);
    await dialog(page, "Workspaces").getByText("The server is out of reach").waitFor();
    await goOnline(world);
    await button(page, "Add").click();

    await button(page, `Remove ${path}`).click();
    await dialog(page, "Remove this workspace?").waitFor();
    expect((await client.workspaces()).workspaces).toHaveLength(2);
    // Another tab gets there first.
    await client.removeWorkspace(path);
    await button(page, "Remove").click();
    await expect.poll(() => rows(page).count()).toBe(1);
    expect(await page.locator(".toast").count()).toBe(0);

    await button(page, `Remove ${await client.addWorkspace(path)}`).click();
    await button(page, "Remove").click();
    await expect.poll(async () => (await client.workspaces()).workspaces).toHaveLength(1);
  });

  test("a host's limit is shown with no controls, and a guest is offered nothing", async () => {
    const world = await startPage();
    await openFromPreferences(world.page);
    await world.page.getByText("The program that runs this server").waitFor();
    expect(await field(world.page).count()).toBe(0);

    const guest = await openTab((await invite(world, "driver")).url);
    await transcript(guest).waitFor();
    await command(guest, "Preferences");
    await dialog(guest, "Preferences").waitFor();
    expect(await button(guest, OPEN).count()).toBe(0);
  });

  test.each(LOOKS)("%s, on a %s: it passes axe, and fits", async (colorScheme, device, screen) => {
    const { page, client } = await startPage({ server, profile: { ...screen, colorScheme, reducedMotion: "reduce" } });
    const path = join(process.env.HOME, "a_long_name_".repeat(8));
    mkdirSync(path);
    await client.addWorkspace(path);
    rmSync(path, { recursive: true });
    await openFromPreferences(page);
    await rows(page).getByText("Missing").waitFor();
    await field(page).fill(path);
    await page.keyboard.press("Enter");
    await page.getByRole("alert").getByText("There is no directory").waitFor();
    await checkScreen(page, colorScheme, device, "workspaces");
  });
});
