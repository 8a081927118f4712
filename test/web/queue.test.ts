import { expect, test } from "vitest";
import { invite } from "../support/pier.ts";
import { gate, say } from "../support/services/model.ts";
import { SOAKING } from "../support/soak.ts";
import { lines, until } from "../support/views.ts";
import {
  button,
  describeInBrowser,
  dialog,
  goOffline,
  goOnline,
  promptBox,
  queueRows,
  send,
  shows,
  startPage,
} from "../support/web/browser.ts";

const LONG = "Two, at length. ".repeat(50).trim();
const editor = (page) => page.getByRole("textbox", { name: "Queued prompt" });
const prompts = (session) => lines(session).filter((line) => line.startsWith("user: "));

/** A run that goes on until `hold` is opened, with three prompts behind it. */
async function startQueued() {
  const world = await startPage();
  const hold = gate();
  world.model.reply(say("Busy"), hold);
  await world.session.prompt("Go");
  await hold.reached;
  for (const text of ["One", LONG, "Three"]) await world.session.followUp(text);
  await expect.poll(() => queueRows(world.page).count()).toBe(3);
  return { ...world, hold };
}

async function pause({ session, page }) {
  await session.abort();
  await page.getByText("The queue is paused").waitFor();
}

describeInBrowser("the queue", () => {
  test.each(SOAKING ? ["running", "paused"] : ["running"])(
    "a prompt is edited in its place while the queue is %s",
    async (state) => {
      const world = await startQueued();
      const { model, session, page } = world;
      if (state === "paused") await pause(world);
      await promptBox(page).fill("A draft");
      const edit = () => button(queueRows(page).nth(1), "Edit queued prompt").click();

      await edit();
      expect(await editor(page).inputValue()).toBe(LONG);
      await page.keyboard.type("Dropped");
      await page.keyboard.press("Escape");
      await edit();
      await editor(page).fill("Two");
      await page.keyboard.press("Enter");
      const { queue, paused } = await until(session, ({ queue }) => queue[1].preview === "Two");
      expect(queue.map(({ mode, preview }) => `${mode} ${preview}`)).toEqual([
        "followUp One",
        "followUp Two",
        "followUp Three",
      ]);
      await editor(page).waitFor({ state: "hidden" });
      expect([paused, model.requests.length]).toEqual([state === "paused" ? "aborted" : null, 1]);
      expect(await promptBox(page).inputValue()).toBe("A draft");
    },
  );

  test("an edit whose prompt starts meanwhile is kept in the box", async () => {
    const { hold, page } = await startQueued();
    await button(page, "Edit queued prompt").first().click();
    await editor(page).fill("One, but better");
    hold.open();
    await page.getByText("Your edit of a queued prompt was not saved.").waitFor();
    expect(await promptBox(page).inputValue()).toBe("One, but better");
  });

  test("an edit outlasts a reload, unsaved or saved too late", async () => {
    const world = await startQueued();
    const { hold, session, proxy, link, page } = world;
    await button(page, "Edit queued prompt").first().click();
    await editor(page).fill("Unsaved");
    await page.reload();
    expect(await promptBox(page).inputValue()).toBe("Unsaved");

    await button(page, "Edit queued prompt").first().click();
    await goOffline(world);
    await editor(page).fill("Too late");
    await page.keyboard.press("Enter");
    await queueRows(page).getByText("Edit a queued prompt").waitFor();
    await page.goto("about:blank");
    hold.open();
    await session.settled();
    proxy.heal();
    await page.goto(link);
    await queueRows(page).filter({ hasText: "Refused" }).getByText("Too late").waitFor();
  });

  test.each([
    ["Keep and send", ["Go", "New", "One", LONG, "Three"]],
    ["Discard and send", ["Go", "New"]],
  ])("a new prompt asks before it lifts a pause: %s", async (choice, ran) => {
    const world = await startQueued();
    const { session, page } = world;
    await pause(world);
    await send(page, "New");
    await button(dialog(page, "3 prompts in the paused queue"), choice).click();
    await shows(page, `echo: ${ran.at(-1)}`);
    await session.settled();
    expect(prompts(session)).toEqual(ran.map((text) => `user: ${text}`));
  });

  test.each(["before", "during"])("it asks offline too, and goes first, after a Stop %s the outage", async (when) => {
    const world = await startQueued();
    const { session, page } = world;
    if (when === "before") await pause(world);
    await goOffline(world);
    if (when === "during") await button(page, "Stop").click();
    await send(page, "New");
    await button(page, "Keep and send").click();
    await goOnline(world);
    await shows(page, "echo: Three");
    await session.settled();
    expect(prompts(session)).toEqual(["Go", "New", "One", LONG, "Three"].map((text) => `user: ${text}`));
  });

  test("the question goes when the page is left, and is not asked at the cap", async () => {
    const world = await startQueued();
    const { session, page } = world;
    await pause(world);
    await send(page, "New");
    await dialog(page).waitFor();
    await page.evaluate(() => location.assign("#new"));
    await dialog(page).waitFor({ state: "hidden" });

    await session.setSpendingCap(0);
    await page.goBack();
    await page.getByText("has reached its spending cap").waitFor();
    await button(page, "Send").click();
    await page.getByText(/its spending cap is/).waitFor();
    expect([session.snapshot.queue.length, await promptBox(page).inputValue()]).toEqual([3, "New"]);
  });

  test("Resend asks too, and keeps its text if the person cancels", async () => {
    const world = await startQueued();
    const { session, page } = world;
    await pause(world);
    await button(page, "Edit and resend").click();
    await page.getByLabel("Prompt to resend").fill("Go again");
    await button(page, "Resend").click();
    await dialog(page, "3 prompts in the paused queue").waitFor();
    await page.keyboard.press("Escape");
    await button(page, "Resend").click();
    await button(page, "Discard and send").click();
    await shows(page, "echo: Go again");
    await session.settled();
    expect(prompts(session)).toEqual(["user: Go again"]);
  });

  test("a driver who is named Owner is shown as a driver", async () => {
    const world = await startQueued();
    await (await invite(world, "driver", "Owner")).session.followUp("Mine");
    await expect.poll(() => queueRows(world.page).filter({ hasText: "Mine" }).textContent()).toMatch(/Owner\s*driver/);
  });
});
