import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startServer } from "../support/pier.ts";
import { bash, gate, say } from "../support/services/model.ts";
import { startNginx } from "../support/services/nginx.ts";
import { reservePort } from "../support/services/ports.ts";
import { findProgram } from "../support/services/programs.ts";
import { SOAKING } from "../support/soak.ts";
import { lines, until } from "../support/views.ts";
import {
  button,
  command,
  describeInBrowser,
  dialog,
  goOffline,
  goOnline,
  newProfile,
  openTab,
  promptBox,
  queueRows,
  send,
  shows,
  startPage,
  status,
} from "../support/web/browser.ts";

describeInBrowser("offline", () => {
  test("Delete and the safety settings are refused, and a dialog keeps its text over the reconnect", async () => {
    const world = await startPage({ before: ({ session }) => session.setSpendingCap(5) });
    const { client, session, page } = world;
    await goOffline(world);
    for (const [words, verb] of [
      ["delete", "Delete"],
      ["approvals", "Save"],
    ]) {
      await command(page, words);
      await dialog(page).getByText("The server is out of reach.").waitFor();
      if (verb === "Save") await page.getByLabel(/Stop once/).fill("");
      await button(page, verb).press("Enter");
      await button(page, "Cancel").press("Enter");
    }
    await command(page, "rename");
    await page.keyboard.type("Half a name");
    await goOnline(world);
    expect(await page.getByLabel("Name", { exact: true }).inputValue()).toBe("Half a name");
    await page.keyboard.press("Enter");
    const { spendingCap } = await until(session, ({ name }) => name === "Half a name");
    expect([spendingCap, (await client.list()).sessions.length]).toEqual([5, 1]);
  });

  test("Allow and Stop show that they wait, and can be withdrawn", async () => {
    const world = await startPage({ server: { approvals: "ask" } });
    const { model, host, session, page } = world;
    model.reply(bash("touch made"));
    await send(page, "Go");
    await button(page, "Allow").waitFor();
    await goOffline(world);
    await button(page, "Allow").click();
    await page.getByText("Your answer is waiting for the server.").waitFor();
    await button(page, "Stop").click();
    await expect
      .poll(() => queueRows(page).locator(".subject").allTextContents())
      .toEqual(["Allow the call", "Stop the run"]);
    for (const text of ["Stop the run", "Allow the call"]) {
      await button(queueRows(page).filter({ hasText: text }), "Withdraw").click();
    }
    await button(page, "Deny").click();
    await queueRows(page).getByText("Deny the call").waitFor();
    await goOnline(world);
    await session.settled();
    expect([existsSync(join(host.workspace, "made")), model.requests.length]).toEqual([false, 2]);
    expect(await page.locator(".toast").count()).toBe(0);
  });

  test("a pending prompt is edited or withdrawn, and a steer stays a steer", async () => {
    const world = await startPage();
    const { model, session, page } = world;
    model.reply(say("Busy"), gate());
    await send(page, "Go");
    await shows(page, "Busy");
    await goOffline(world);
    await send(page, "Do not push");
    await queueRows(page).getByText("Pending steer").waitFor();
    await send(page, "Never mind");
    await button(queueRows(page).filter({ hasText: "Never mind" }), "Withdraw").click();
    await button(page, "Edit pending prompt").click();
    await page.keyboard.type(" to main");
    await page.keyboard.press("Enter");
    await queueRows(page).getByText("Do not push to main").waitFor();
    await goOnline(world);
    const { queue } = await until(session, ({ queue }) => queue.length > 0);
    expect(queue).toMatchObject([{ mode: "steer", preview: "Do not push to main" }]);
    expect(await promptBox(page).inputValue()).toBe("");
  });

  test.each(SOAKING ? ["stays open", "is reloaded"] : ["is reloaded"])(
    "a guest's pending prompt outlasts its link, in a tab that %s",
    async (tab) => {
      const { client, session, proxy } = await startPage();
      const { token, link } = await client.share(session.id, { role: "driver" });
      const address = `${proxy.url}/#session=${session.id}`;
      const page = await openTab(`${address}&token=${token}`, await newProfile({ expected: /401/ }));
      await promptBox(page).waitFor();
      await goOffline({ proxy, page });
      await send(page, "An hour's thought");
      await queueRows(page).waitFor();
      await client.revoke(link.id);
      if (tab === "is reloaded") await page.goto("about:blank");
      proxy.heal();
      if (tab === "is reloaded") await page.goto(address);
      else await status(page, "Signed out");
      await page.getByText("An hour's thought").waitFor();

      await page.goto("about:blank");
      await page.goto(`${address}&token=${(await client.share(session.id, { role: "driver" })).token}`);
      await expect.poll(() => promptBox(page).inputValue()).toBe("An hour's thought");
      expect(lines(session)).toEqual([]);
    },
  );

  test("a first prompt outlasts a reload, and runs once in one new session", async () => {
    const world = await startPage();
    const { client, model, proxy, context, page } = world;
    await page.getByRole("link", { name: "New session" }).click();
    await button(page, /^Directory: pier-/).waitFor();
    await goOffline(world);
    await send(page, "First");
    await queueRows(page).getByText("First").waitFor();
    const address = page.url();
    await page.goto("about:blank");
    proxy.heal();
    const [other] = await Promise.all([openTab(address, context), page.goto(address)]);
    await Promise.any([shows(page, "echo: First"), shows(other, "echo: First")]);
    await goOnline(world);
    expect([(await client.list()).sessions.map(({ preview }) => preview), model.requests.length]).toEqual([
      ["First", null],
      1,
    ]);
  });

  test.runIf(SOAKING)("a first prompt whose tab is closed is sent by another tab", async () => {
    const world = await startPage();
    const { model, proxy, context, page } = world;
    await page.getByRole("link", { name: "New session" }).click();
    const other = await openTab(page.url(), context);
    await button(other, /^Directory: pier-/).waitFor();
    await goOffline(world);
    await send(page, "First");
    await queueRows(other).getByText("First").waitFor();
    await page.close();
    proxy.heal();
    await shows(other, "echo: First");
    expect(model.requests).toHaveLength(1);
  });

  test("a /command on a connection that has stalled is asked about, and not sent later by itself", async () => {
    const world = await startPage();
    const { model, proxy, page } = world;
    proxy.up = () => {};
    await send(page, "/deploy prod");
    await dialog(page).getByText("The server is not answering").waitFor();
    await button(page, "Cancel").click();
    await goOffline(world);
    await goOnline(world);
    await send(page, "No, wait");
    await shows(page, "echo: No, wait");
    expect(model.requests).toHaveLength(1);
  });

  test("a first prompt that is withdrawn goes back to the box, and leaves no session", async () => {
    const world = await startPage();
    const { client, page } = world;
    await page.getByRole("link", { name: "New session" }).click();
    await goOffline(world);
    await send(page, "First");
    await button(page, "Withdraw").click();
    await expect.poll(() => promptBox(page).inputValue()).toBe("First");
    await goOnline(world);
    expect((await client.list()).sessions).toHaveLength(1);
  });

  test.skipIf(!findProgram("nginx"))("a proxy that passes no WebSockets is named as the likely cause", async () => {
    const port = await reservePort();
    const host = await startServer({ publicUrl: `http://127.0.0.1:${port}` });
    await startNginx(port, `location / { proxy_pass ${host.url}; }`);
    const page = await openTab(`http://127.0.0.1:${port}/#token=${host.token}`);
    expect(await page.getByRole("alert").textContent()).toMatch(/proxy.*WebSocket|WebSocket.*proxy/);
  });
});
