import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { put } from "../../support/files.ts";
import {
  button,
  describeInBrowser,
  goOffline,
  goOnline,
  openTab,
  PHONE,
  startPage,
} from "../../support/web/browser.ts";
import { chooseInMenu } from "../../support/web/looks.ts";
import { numbered, terminalShows } from "./pages.ts";

const rowsOf = (page) =>
  page
    .locator(".xterm-rows > div")
    .allTextContents()
    .then((rows) => rows.map((row) => row.trim()));

async function type(page, line) {
  await page.keyboard.type(line);
  await page.keyboard.press("Enter");
}

describeInBrowser("terminals", () => {
  test("one outlasts a reload and an outage, a late joiner sees the same screen, and a question is answered once", async () => {
    const world = await startPage();
    const { page, host, client, session } = world;
    put(host.workspace, "text", numbered(200));
    await button(page, "Terminals").click();
    await terminalShows(page, /[$#]/);
    await type(page, String.raw`printf '\033[38;2;200;0;0mcolour\033[0m\n'; less text`);
    await terminalShows(page, "line 5");

    await page.reload();
    await terminalShows(page, "line 5");
    const guest = await openTab((await client.share(session.id, { role: "driver" })).url);
    await button(guest, "Terminals").click();
    await terminalShows(guest, "line 5");
    await type(guest, "/line 100");
    for (const one of [page, guest]) await terminalShows(one, "line 105");
    await expect.poll(async () => String(await rowsOf(guest)) === String(await rowsOf(page))).toBe(true);
    expect(session.snapshot.terminals).toHaveLength(1);

    await guest.keyboard.type("q");
    await terminalShows(guest, "colour");
    await type(guest, String.raw`printf '\033[5n'; read answers; echo "got $(echo "$answers" | tr -cd n | wc -c)."`);
    await terminalShows(guest, "[0n");
    await guest.keyboard.press("Enter");
    await terminalShows(guest, "got 1.");

    await goOffline(world);
    await page.getByText("keys are not sent").waitFor();
    await page.locator(".xterm").click();
    await type(page, "touch offline");
    await type(guest, "echo mean$(echo while)");
    await goOnline(world);
    await terminalShows(page, "meanwhile");
    await type(page, "touch online; exit");
    await page.getByText("The last one has ended.").waitFor();
    expect(["offline", "online"].map((name) => existsSync(join(host.workspace, name)))).toEqual([false, true]);
  });

  test("a phone has Escape, Tab, Ctrl and arrows", async () => {
    const { page } = await startPage({ profile: PHONE });
    await chooseInMenu(page, "Terminals");
    await terminalShows(page, /[$#]/);
    await type(page, "stty raw; echo re$(echo ady); head -c 9 | od -An -c | tr -d ' '");
    await terminalShows(page, "ready");
    for (const name of ["Esc", "Tab", "Arrow up", "Arrow left", "Ctrl"]) await button(page, name).tap();
    await page.keyboard.type("c");
    await terminalShows(page, String.raw`033\t033[A033[D003`);
  });
});
