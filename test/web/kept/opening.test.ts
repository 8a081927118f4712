import { expect, test } from "vitest";
import { gate, say } from "../../support/services/model.ts";
import { SOAKING } from "../../support/soak.ts";
import { ask, lines } from "../../support/views.ts";
import {
  axeFindings,
  describeInBrowser,
  openTab,
  promptBox,
  queueRows,
  send,
  shows,
  sidebar,
  status,
  transcript,
} from "../../support/web/browser.ts";
import { FAILURES } from "../../support/web/front.ts";
import { keptRecords, keptText, startKept, untilKept } from "../../support/web/kept.ts";

const wake = (page) => page.evaluate(() => dispatchEvent(new Event("online")));

describeInBrowser("opening with no network", () => {
  test.each(["hangs", "answers 502"])("under a base path whose proxy %s, a prompt waits and runs once", async (how) => {
    const { model, session, front, page } = await startKept({ base: "/a/b/" });
    front.fail(FAILURES[how]);
    await page.reload();
    await shows(page, "echo: Kept words");
    await status(page, "Reconnecting");
    await page.getByText("Last confirmed at").waitFor();
    await sidebar(page).getByText("Kept words").waitFor();
    expect(await page.title()).toMatch(/^Offline/);

    await send(page, "From the train");
    await queueRows(page).getByText("Not sent yet").waitFor();
    if (SOAKING || how !== "hangs") await page.reload();
    await queueRows(page).getByText("From the train").waitFor();
    front.heal();
    await wake(page);
    await shows(page, "echo: From the train");
    await page.getByText("Last confirmed at").waitFor({ state: "hidden" });
    await session.settled();
    expect([lines(session).length, model.requests.length]).toEqual([4, 2]);
  });

  test("the bare address opens a session that has a copy, with its own time and its run unconfirmed", async () => {
    const { model, client, session, front, app, context, page } = await startKept();
    model.reply(say("Half a reply"), gate());
    await session.prompt("Go on");
    await shows(page, "Half a reply");
    await page.getByRole("link", { name: "New session" }).click();
    await untilKept(page, "Half a reply");

    await context.clock.setSystemTime(Date.now() + 3 * 3_600_000);
    await client.create({ name: "Never opened" });
    await untilKept(page, "Never opened");
    await page.close();
    front.fail();
    const tab = await openTab(app, context);
    await shows(tab, "Half a reply");
    await tab.getByText("It was running when the server was last heard from.").waitFor();
    await tab.getByText(/Last confirmed at .*, 3 h 0 min ago/).waitFor();
    expect(await tab.locator(".spin").count()).toBe(0);
    if (SOAKING) expect(await axeFindings(tab)).toEqual([]);

    await tab.getByRole("link", { name: "Never opened" }).click();
    await tab.getByText("This browser has no copy of it").waitFor();
    await tab.getByRole("link", { name: "New session" }).click();
    await send(tab, "A first prompt");
    await queueRows(tab).getByText("A first prompt").waitFor();
    front.heal();
    await wake(tab);
    await shows(tab, "echo: A first prompt");
  });

  test("the first snapshot replaces a copy whose items have the same ids, and a deleted session's copy goes", async () => {
    const { client, session, front, page } = await startKept();
    const doomed = await client.create({ name: "Doomed" });
    const unopened = await client.create({ name: "Unopened" });
    for (const other of [doomed, unopened]) {
      const { name } = other.snapshot;
      await ask(other, `Secret of ${name}`);
      await page.getByRole("link", { name }).click();
      await untilKept(page, `echo: Secret of ${name}`);
    }
    // The list is saved apart from the sessions, and can be a second behind them.
    const keptNames = async () => (await keptRecords(page)).flatMap(({ list = [] }) => list.map(({ name }) => name));
    await expect.poll(keptNames).toEqual(expect.arrayContaining(["Doomed", "Unopened"]));

    // A session that was exported and is imported again has its old ids, as one from a backup does.
    const file = await (await client.export(session.id)).text();
    front.fail();
    await page.reload();
    await page.getByRole("link", { name: "Doomed" }).click();
    await shows(page, "echo: Secret of Doomed");
    await page.getByRole("link", { name: "Kept words" }).click();
    await shows(page, "echo: Kept words");
    for (const { id } of [session, doomed, unopened]) await client.delete(id);
    expect((await client.import(file.replaceAll("Kept words", "Other words"))).session).toBe(session.id);

    front.heal();
    await wake(page);
    await shows(page, "echo: Other words");
    await expect.poll(() => page.locator("body").textContent()).not.toMatch(/Kept words|Doomed|Unopened/);
    await expect.poll(() => keptText(page)).not.toMatch(/Kept words|Doomed|Unopened/);
  });

  test("what happened since the copy was made is marked as new", async () => {
    const { session, front, page } = await startKept();
    front.fail();
    await page.reload();
    await shows(page, "echo: Kept words");
    await ask(session, "Meanwhile");
    front.heal();
    await wake(page);
    await shows(page, "echo: Meanwhile");
    await expect.poll(() => transcript(page).textContent()).toMatch(/echo: Kept words.*New since you left.*Meanwhile/s);
  });

  test("a prompt for a session that was deleted meanwhile is not lost", async () => {
    const { client, session, front, page } = await startKept();
    front.fail();
    await page.reload();
    await send(page, "An hour's thought");
    await queueRows(page).waitFor();
    await page.reload();
    await send(page, "And another");
    await queueRows(page).nth(1).waitFor();
    await client.delete(session.id);
    front.heal();
    await wake(page);
    await page.getByRole("link", { name: "Start a new session" }).waitFor();
    const unsent = page.getByRole("textbox", { name: "This was not sent" });
    await expect.poll(() => unsent.inputValue()).toBe("An hour's thought\n\nAnd another");
    expect(await page.locator("main").textContent()).toMatch(/^(?!.*Last confirmed).*The session was deleted/s);
    await expect.poll(() => keptText(page)).not.toContain("Kept words");
  });

  test("only the newest page is kept, and a change of branch replaces it", async () => {
    const { session, front, page } = await startKept();
    for (let turn = 1; turn <= 26; turn++) await ask(session, `Turn ${turn}.`);
    await untilKept(page, "echo: Turn 26.");
    expect(await keptText(page)).not.toContain("echo: Turn 1.");
    await transcript(page).press("Home");
    await shows(page, "echo: Kept words");

    front.fail();
    await page.reload();
    await shows(page, "echo: Turn 26.");
    // Home asks for every earlier page, which must not keep the page busy while none can come.
    await transcript(page).press("Home");
    await promptBox(page).fill("Still typing");

    await session.edit(session.view.items.find(({ kind }) => kind === "user").id, "Another start");
    await session.settled();
    front.heal();
    await wake(page);
    await shows(page, "echo: Another start");
    expect(await transcript(page).textContent()).not.toContain("Turn");
    expect(await promptBox(page).inputValue()).toBe("Still typing");
  });
});
