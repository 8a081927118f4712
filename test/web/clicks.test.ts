import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bash, gate, say } from "../support/services/model.ts";
import { SOAKING } from "../support/soak.ts";
import { ask, until } from "../support/views.ts";
import {
  button,
  command,
  describeInBrowser,
  dialog,
  doubleClick,
  promptBox,
  queueRows,
  send,
  shows,
  startPage,
} from "../support/web/browser.ts";

const errors = (page) => page.locator(".toast.error").allTextContents();

/** Resolves once the server has acted on all that the page sent before. */
async function drained({ page, session }) {
  await promptBox(page).fill("/name Drained");
  await promptBox(page).press("Enter");
  return until(session, ({ name }) => name === "Drained");
}

describeInBrowser("a double click acts once", () => {
  test.each(SOAKING ? [120, 300] : [300])("on Allow, with two calls waiting, %i ms apart", async (gapMs) => {
    const world = await startPage({ server: { approvals: "ask" } });
    const { model, host, session, page } = world;
    model.reply(bash("touch first"), bash("touch second"));
    await send(page, "Go");
    await doubleClick(button(page, "Allow").first(), gapMs);
    await page.getByRole("region", { name: "Allow bash?" }).getByText("touch second").waitFor();
    await drained(world);
    expect([session.snapshot.dialogs.length, existsSync(join(host.workspace, "second"))]).toEqual([1, false]);
  });

  test("as does Enter twice on Allow, which passes the focus to a half-written prompt", async () => {
    const { model, context, session, page } = await startPage({ server: { approvals: "ask" } });
    model.reply(bash("true"));
    await send(page, "Go");
    await expect.poll(() => button(page, "Allow").isEnabled()).toBe(true);
    await promptBox(page).fill("Half written");
    await button(page, "Allow").focus();
    const devtools = await context.newCDPSession(page);
    const now = Date.now() / 1000;
    for (const timestamp of [now, now + 0.15]) {
      const enter = { key: "Enter", windowsVirtualKeyCode: 13, timestamp };
      await devtools.send("Input.dispatchKeyEvent", { ...enter, type: "keyDown", text: "\r" });
      await devtools.send("Input.dispatchKeyEvent", { ...enter, type: "keyUp" });
    }
    await shows(page, "echo:");
    await session.settled();
    expect([await promptBox(page).inputValue(), model.requests.length]).toEqual(["Half written", 2]);
  });

  test("on Send, which turns into Stop, and on the X of a queue row", async () => {
    const world = await startPage();
    const { model, session, page } = world;
    model.reply(say("Busy"), gate());
    await promptBox(page).fill("Go");
    await doubleClick(button(page, "Send"));
    await shows(page, "Busy");
    for (const text of ["One", "Two", "Three"]) await session.followUp(text);
    await expect.poll(() => queueRows(page).count()).toBe(3);
    await doubleClick(button(page, "Remove from the queue").last());
    const { phase, queue } = await drained(world);
    expect([phase, queue.map(({ preview }) => preview)]).toEqual(["running", ["One", "Two"]]);
  });

  test("on Make a link, Resend, Fork and Delete", async () => {
    const { client, model, session, page } = await startPage({ before: ({ session }) => ask(session, "Hello") });
    await button(page, "Share").click();
    await doubleClick(button(page, "Make a link"));
    await button(page, "Revoke").waitFor();
    await page.keyboard.press("Escape");

    await button(page, "Edit and resend").click();
    await page.getByLabel("Prompt to resend").fill("Goodbye");
    await doubleClick(button(page, "Resend"));
    await shows(page, "echo: Goodbye");
    await session.settled();

    await doubleClick(button(page, "Fork from here").last());
    await page.getByRole("link", { name: /^Forked from/ }).waitFor();
    expect([(await client.links(session.id)).length, model.requests.length]).toEqual([1, 2]);
    expect((await client.list()).sessions).toHaveLength(2);

    await command(page, "delete");
    await doubleClick(button(page, "Delete"));
    await page.getByRole("heading", { name: "Start a session" }).waitFor();
    expect([(await client.list()).sessions.map(({ id }) => id), await errors(page)]).toEqual([[session.id], []]);
  });

  test("on a slow network, a second press long after the first does nothing either", async () => {
    const { client, session, proxy, page } = await startPage();
    await button(page, "Share").click();
    const held = [];
    proxy.down = (chunk, forward) => held.push(() => forward(chunk));
    for (let press = 0; press < 3; press++) await page.getByLabel("For", { exact: true }).press("Enter");
    await expect.poll(() => client.links(session.id)).toHaveLength(1);
    proxy.heal();
    for (const forward of held) forward();
    await dialog(page).getByLabel("New link").waitFor();
    await page.keyboard.press("Enter");
    await button(page, "Revoke").click();
    await button(page, "Revoke").waitFor({ state: "hidden" });
    expect(await client.links(session.id)).toEqual([]);
  });
});
