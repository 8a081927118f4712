import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { installExtension } from "../support/files.ts";
import { bash } from "../support/services/model.ts";
import { ask } from "../support/views.ts";
import {
  button,
  describeInBrowser,
  newProfile,
  openTab,
  promptBox,
  send,
  shows,
  startPage,
  status,
} from "../support/web/browser.ts";

describeInBrowser("together", () => {
  test("an approval outlasts a reload, shows in the title and the list, and says who gave it", async () => {
    const { model, host, page } = await startPage({ server: { approvals: "ask" } });
    model.reply(bash("touch made"));
    await send(page, "Go");
    await page.getByRole("region", { name: "Allow bash?" }).getByText("touch made").waitFor();
    await page.reload();
    await page.getByRole("img", { name: "Waiting for you" }).waitFor();
    await expect.poll(() => page.title()).toContain("Waiting");
    await button(page, "Allow").click();
    await button(page, /1 tool call/).click();
    await shows(page, "Owner allowed bash.");
    expect(existsSync(join(host.workspace, "made"))).toBe(true);
  });

  test("a viewer's link shows no dead control, leaves the owner signed in, and ends when it is revoked", async () => {
    const { model, session, proxy, context, page } = await startPage({
      server: { approvals: "ask" },
      profile: { expected: /401/ },
      before: ({ session }) => ask(session, "Hello"),
    });
    await button(page, "Share").click();
    await page.getByLabel("For", { exact: true }).fill("Ann");
    await button(page, "Make a link").click();
    await page.locator("svg[aria-label*=QR] path[d^=M]").waitFor();
    const guest = await openTab(await page.getByLabel("New link").inputValue(), context);
    await shows(guest, "echo: Hello");
    model.reply(bash("true"));
    await session.prompt("Ask");
    await guest.getByText("Waiting for somebody who can answer.").waitFor();

    const controls = await guest
      .locator("button, a, input, select, textarea")
      .evaluateAll((all) => all.map((one) => one.ariaLabel ?? one.textContent));
    expect(controls.filter((name) => !/^(Copy|bash|\d watching|Session menu)/.test(name))).toEqual([]);
    await button(guest, "Session menu").click();
    expect(await guest.getByRole("option").locator("span").allTextContents()).toEqual([
      "Export as a page",
      "Export for pi",
      "Preferences",
    ]);
    await guest.reload();
    await guest.getByText("You are watching").or(guest.getByText("Waiting for somebody")).waitFor();
    await promptBox(await openTab(proxy.url, context)).waitFor();

    await button(page, "Revoke").click();
    await status(guest, "Signed out");
    await shows(guest, "echo: Hello");
    await guest.reload();
    await guest.getByRole("heading", { name: "Signed out" }).waitFor();
  });

  test("a guest's second link to a session leaves the first in force", async () => {
    const { client, session, host } = await startPage();
    const profile = await newProfile({ expected: /401/ });
    const driver = await client.share(session.id, { role: "driver" });
    const viewer = await client.share(session.id, { role: "viewer" });
    const first = await openTab(driver.url, profile);
    await promptBox(first).waitFor();
    const second = await openTab(viewer.url, profile);
    await second.getByText("You are watching").waitFor();

    await first.reload();
    await promptBox(first).waitFor();
    await promptBox(await openTab(`${host.url}/#session=${session.id}`, profile)).waitFor();
    await client.revoke(driver.link.id);
    await first.reload();
    await first.getByText("You are watching").waitFor();
  });

  test("a driver is seen typing, by name, and answers an extension's dialogs", async () => {
    installExtension(`pi.registerCommand("go", { handler: async (_, { ui }) => {
      ui.setStatus("s", "Deploying");
      ui.setWidget("w", ["Step one"]);
      const answers = [await ui.select("Where?", ["North", "South"]), await ui.confirm("Sure?", ""), await ui.input("Why?"), await ui.editor("Note", "a")];
      ui.notify(answers.join());
    } });`);
    const { client, session, page } = await startPage();
    const guest = await openTab(
      (await client.share(session.id, { role: "driver", label: "Ann" })).url,
      await newProfile(),
    );
    await promptBox(guest).fill("/go");
    await page.getByText("Ann (driver) is typing…").waitFor();
    await guest.keyboard.press("Enter");
    for (const text of ["Deploying", "Step one"]) await page.getByText(text).waitFor();
    for (const name of ["South", "Yes"]) await button(guest, name).click();
    for (const [label, text] of [
      ["Why?", "Because"],
      ["Note", "b"],
    ]) {
      await guest.getByRole("textbox", { name: label }).fill(text);
      await button(guest, "Submit").click();
    }
    await page.getByText("South,true,Because,b").waitFor();
    await shows(page, "Ann driver chose “South”");
  });
});
