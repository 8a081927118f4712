import { expect, test, vi } from "vitest";
import { Background } from "../../server/store/background.ts";
import { conversation, header, toJsonl } from "../support/session-files.ts";
import { describeInBrowser, startPage } from "../support/web/browser.ts";

describeInBrowser("a search during a long import's indexing", () => {
  test("says that results may be missing, and shows them by itself once they are there", async () => {
    const { page, client } = await startPage();
    const asleep = vi.spyOn(Background.prototype, "wake").mockImplementation(() => {});
    await client.import(toJsonl([header(), ...conversation(3500, (index) => `word${index}`)]));
    expect(await client.search("word3499")).toEqual({ hits: [], next: null, indexing: true });
    await page.getByRole("searchbox").fill("word3499");
    const notice = page.getByText("An import is still being indexed");
    await notice.waitFor();

    asleep.mockRestore();
    await page.getByRole("list", { name: "Search results" }).getByText("word3499").waitFor();
    await notice.waitFor({ state: "hidden" });
    expect(await client.search("word3499")).not.toHaveProperty("indexing");
  });
});
