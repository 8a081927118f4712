import { expect, test } from "vitest";
import { holdSession } from "../support/holder.ts";
import { invite } from "../support/pier.ts";
import { ask } from "../support/views.ts";
import { button, describeInBrowser, openTab, promptBox, startPage } from "../support/web/browser.ts";

const ONLY_WHEN_HOSTED = [
  "Review",
  "Terminals",
  "Files and changes",
  "Edit and resend",
  "Rewind to here",
  "Attach files",
];

describeInBrowser("a session that a terminal holds", () => {
  test("offers only what it can do, and gives a driver the prompt box once the holder allows it", async () => {
    const world = await startPage({ before: ({ session }) => ask(session, "Hello") });
    const { page, client, session } = world;
    const offered = async () =>
      (await Promise.all(ONLY_WHEN_HOSTED.map((name) => button(page, name).count()))).join("");
    await expect.poll(offered).toBe("111111");
    const { url, link } = await invite(world, "driver");
    const guest = await openTab(url);
    await promptBox(guest).waitFor();

    const terminal = await holdSession(client, session.id);
    const [notAllowed, inTerminal] = [
      guest.getByText("You only view this session"),
      page.getByRole("img", { name: /In a terminal/ }),
    ];
    await Promise.all([notAllowed.waitFor(), inTerminal.waitFor()]);
    await expect.poll(offered).toBe("000000");
    expect(await promptBox(guest).count()).toBe(0);

    await terminal.show({ drivers: [link.id], customScreen: true });
    await promptBox(guest).waitFor();
    await page.getByText("Waiting in the terminal").waitFor();
    await terminal.send("release");
    await expect.poll(offered).toBe("111111");
  });
});
