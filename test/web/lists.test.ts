import { expect, test } from "vitest";
import { putInPi } from "../support/files.ts";
import { fail, gate, say } from "../support/services/model.ts";
import { conversation, header, toJsonl } from "../support/session-files.ts";
import { ask } from "../support/views.ts";
import { button, describeInBrowser, dialog, sidebar, startPage } from "../support/web/browser.ts";

describeInBrowser("every list is live", () => {
  test("Archived follows runs, names and deletions", async () => {
    const { client, model, page } = await startPage();
    const other = await client.create({ name: "Old name" });
    const hold = gate();
    model.reply(say("Busy"), hold);
    await other.prompt("Go");
    await other.archive(true);
    await sidebar(page).getByText("Archived", { exact: true }).click();
    const archived = sidebar(page).locator("details");
    await archived.getByRole("link", { name: "Old name Running" }).waitFor();
    hold.open();
    await archived.getByRole("img", { name: "Running" }).waitFor({ state: "hidden" });
    await other.rename("New name");
    await archived.getByRole("link", { name: /New name/ }).waitFor();
    await client.delete(other.id);
    await archived.getByText("Nothing is archived.").waitFor();
  });

  test("a session's line shows how its last prompt ended, and the cost", async () => {
    const { client, host, model, page } = await startPage();
    const { session: id } = await client.import(toJsonl([header({ cwd: host.workspace }), ...conversation(2)]));
    const line = sidebar(page)
      .getByRole("link", { name: /text 0/ })
      .locator(".last-run");
    await expect.poll(() => line.textContent()).toBe("$0.50");
    const session = await client.attach(id);
    model.reply(fail(401, "Bad key"));
    await ask(session, "Go");
    await expect.poll(() => line.textContent()).toBe("Failed · $0.50");
    await ask(session, "Again");
    await expect.poll(() => line.textContent()).toBe("Done · $0.50");
  });

  test("search results lose a session that is deleted", async () => {
    const { client, page } = await startPage();
    const other = await client.create({ name: "Doomed" });
    await ask(other, "marmalade");
    await sidebar(page).getByRole("searchbox").fill("marmalade");
    await sidebar(page).locator("mark").first().waitFor();
    await client.delete(other.id);
    await expect.poll(() => sidebar(page).getByText("Doomed").count()).toBe(0);
  });

  test("From pi is read again when the person comes back to the tab", async () => {
    const { page } = await startPage();
    putInPi("sessions/--later--/a.jsonl", toJsonl([header(), ...conversation(2)]));
    await page.evaluate(() => dispatchEvent(new Event("focus")));
    await button(page, /^text 0/).waitFor();
  });

  test("ages tick, and a link goes when it expires", async () => {
    const { client, session, page } = await startPage({ before: ({ session }) => ask(session, "Hello") });
    await page.clock.install();
    await page.reload();
    const age = sidebar(page).getByRole("link", { name: /Hello/ }).locator("small");
    expect(await age.textContent()).toBe("now");
    await page.clock.fastForward("03:00");
    await expect.poll(() => age.textContent()).toBe("3m");

    await page.clock.setSystemTime(Date.now());
    await page.reload();
    await button(page, "Share").click();
    await client.share(session.id, { role: "viewer", label: "Stays" });
    await client.share(session.id, { role: "viewer", label: "Goes", expiresInMs: 1000 });
    await page.evaluate(() => dispatchEvent(new Event("focus")));
    await expect
      .poll(() => dialog(page).getByRole("listitem").allTextContents())
      .toEqual([expect.stringMatching(/^Stays/)]);
  });
});
