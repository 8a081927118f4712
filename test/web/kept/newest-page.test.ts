import { expect, test } from "vitest";
import { newestPage } from "../../../client/web/offline/newest-page.ts";

function keep(texts, { gaps = [], head = String(texts.length - 1), live = [] } = {}) {
  const items = texts.map((text, index) => ({ id: String(index), content: [{ type: "text", text }] }));
  return newestPage({ head, live: [] }, { items, gaps, live }, 0);
}

const ids = (page) => page.items.map(({ id }) => id);

test("a page of long texts is cut to the limit, from its oldest end", () => {
  const long = "x".repeat(2_000_000);
  const page = keep(Array(40).fill(long), { live: [{ id: "live", content: [{ type: "text", text: long }] }] });
  expect(JSON.stringify(page).length).toBeLessThan(501_000);
  expect(ids(page)).toEqual(["32", "33", "34", "35", "36", "37", "38", "39"]);
  expect(page.items[0].content[0].text).toMatch(/x\n\n… The rest is shown when the server is back\.$/);
});

test("the items before a gap are left out, and a view that lacks its head is not kept", () => {
  expect(ids(keep(["a", "b", "c", "d"], { gaps: ["2"] }))).toEqual(["2", "3"]);
  expect(keep(["a"], { head: "missing" })).toBeUndefined();
  expect(ids(keep([], { head: null }))).toEqual([]);
});
