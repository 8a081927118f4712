import { expect, test } from "vitest";
import { Splitter } from "../../../client/web/text/blocks.ts";
import { SOAKING } from "../../support/soak.ts";

/** The blocks after streaming `text` in small pieces. */
function streamed(text, piece = 97) {
  const splitter = new Splitter();
  for (let end = 0; end < text.length; end += piece) splitter.split(text.slice(0, end));
  return splitter.split(text);
}

const items = (marker) => Array.from({ length: 200 }, (_, index) => `${marker(index)} an item of the list\n`).join("");

test.each([
  ["bullets", items(() => "-")],
  ["numbers", items((index) => `${index + 1}.`)],
])("a long list of %s is cut between items, so that only its end is parsed again", (_, text) => {
  const blocks = streamed(text);
  expect(blocks.join("")).toBe(text);
  expect(blocks.at(-1).length).toBeLessThan(2000);
  for (const block of blocks) expect(block).toMatch(/^(-|\d+\.) an item.*\n$/s);
});

test("a list whose items all say 1 stays whole, since each part would count from 1", () => {
  // All of it is parsed again for each piece, so small pieces take seconds.
  expect(
    streamed(
      items(() => "1."),
      SOAKING ? 97 : 970,
    ),
  ).toHaveLength(1);
});
