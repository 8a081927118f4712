import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { put } from "../../support/files.ts";
import {
  button,
  describeInBrowser,
  drawn,
  goOffline,
  goOnline,
  openTab,
  PHONE,
  promptBox,
  startPage,
} from "../../support/web/browser.ts";
import { chooseInMenu } from "../../support/web/looks.ts";
import { isFocused, numbered, terminalShows } from "./pages.ts";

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
    expect(await isFocused(promptBox(page))).toBe(true);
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
    expect(await isFocused(page.locator(".terminal-pane"))).toBe(true);
    await page.reload();
    await page.getByText("The last one has ended.").waitFor();
    expect(session.snapshot.terminals).toBeUndefined();
  });

  test("keys stay where they were going when somebody else opens or closes a terminal", async () => {
    const { page, session } = await startPage();
    const first = await session.terminals.open();
    await button(page, "Terminals").click();
    await terminalShows(page, /[$#]/);
    await page.keyboard.type("echo one");
    await session.terminals.open();
    await button(page, "Terminal 2").waitFor();
    await type(page, "$(echo line); cat");
    await terminalShows(page, "oneline");

    await page.locator(".xterm-screen").dblclick({ position: { x: 4, y: 8 } });
    await page.keyboard.press("Control+c");
    await page.keyboard.press("Control+c");
    await terminalShows(page, "^C");

    await promptBox(page).fill("please ");
    await session.terminals.close(first.id);
    await page.getByText("The terminal that was here has ended.").waitFor();
    await page.keyboard.type("go on");
    expect(await promptBox(page).inputValue()).toBe("please go on");

    await button(page, "Terminal 2").click();
    await expect.poll(() => isFocused(page.locator(".xterm textarea"))).toBe(true);
    await page.keyboard.press("Control+Backquote");
    await expect.poll(() => isFocused(promptBox(page))).toBe(true);
    await page.keyboard.press("Control+Backquote");
    await button(page, "End this terminal").click();
    await button(page, "End it").press("Enter");
    await expect.poll(() => session.snapshot.terminals).toBeUndefined();
  });

  test("a phone has Escape, Tab, Ctrl and arrows, scrolls by touch, and follows the cursor of a larger screen", async () => {
    const { page, session } = await startPage({ profile: PHONE });
    await chooseInMenu(page, "Terminals");
    await terminalShows(page, /[$#]/);
    await type(page, "stty raw; echo re$(echo ady); head -c 9 | od -An -c | tr -d ' '");
    await terminalShows(page, "ready");
    for (const name of ["Esc", "Tab", "Arrow up", "Arrow left", "Ctrl"]) await button(page, name).tap();
    await page.keyboard.type("c");
    await terminalShows(page, String.raw`033\t033[A033[D003`);

    const other = await session.terminals.attach(session.snapshot.terminals[0].id, { screen() {}, output() {} });
    other.resize({ cols: 40, rows: 100 });
    await expect.poll(async () => (await rowsOf(page)).length).toBe(100);
    await expect.poll(() => other.write("stty sane; seq 300; echo la$(echo test)\n")).toBe(true);
    await terminalShows(page, "latest");
    const latest = page.locator(".xterm-rows").getByText("latest");
    await expect.poll(async () => (await latest.boundingBox()).y).toBeLessThan(page.viewportSize().height);
    await page.keyboard.insertText("x");
    await expect.poll(async () => (await rowsOf(page)).length).toBeLessThan(100);

    await terminalShows(page, "latest");
    const top = Number((await rowsOf(page))[0]);
    const device = await page.context().newCDPSession(page);
    for (const y of [200, 300, 400, 500]) {
      const type = y === 200 ? "touchStart" : "touchMove";
      await device.send("Input.dispatchTouchEvent", { type, touchPoints: [{ x: 10, y }] });
      await drawn(page);
    }
    await expect.poll(async () => Number((await rowsOf(page))[0])).toBeLessThan(top - 15);
  });
});
