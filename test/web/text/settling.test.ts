import * as fc from "fast-check";
import remarkParse from "remark-parse";
import { unified } from "unified";
import { expect, test } from "vitest";
import { Splitter } from "../../../client/web/text/blocks.ts";
import { PLUGINS } from "../../../client/web/text/dialect.ts";
import { SOAKING } from "../../support/soak.ts";

const parser = unified().use(remarkParse).use(PLUGINS).freeze();

const withoutPositions = (key, value) => (key === "position" ? undefined : value);
const treesOf = (text) => JSON.parse(JSON.stringify(parser.parse(text).children, withoutPositions));

function streamed(text, step = 1) {
  const splitter = new Splitter();
  for (let end = 0; end < text.length; end += step) splitter.split(text.slice(0, end));
  return splitter.split(text);
}

test.each([
  ["a word", "```\na\n\nb\n```\n\n", "S"],
  ["a whole line", "| a |\n|---|\n| b |\n\n", "- one\n"],
  ["a whole line, with carriage returns", "One\r\n\r\n", "# Two\r\n"],
])("a block is settled once a blank line and %s follow it", (_, block, next) => {
  expect(streamed(block + next)).toEqual([block, next]);
});

test.each([
  ["a number that becomes the list's next item", "1. one\n\n2. two\n"],
  ["a blank line in code", "```\na\n\nb\n\nc\n```\n"],
  ["a blank line in a formula", "$$\na\n\nb\n\nc\n$$\n"],
])("%s is no place to cut, in pieces of any size", (_, text) => {
  for (let step = 1; step < text.length; step++) expect(streamed(text, step)).toEqual([text]);
});

test("a definition joins the blocks that were settled before it", () => {
  const text = "See [this].\n\nAnd more.\n\nAnd more.\n\n[this]: https://example.com\n\nThe end.";
  expect(streamed(text)).toEqual([text]);
});

test("the blocks of a streamed text read as the whole text does", () => {
  const block = fc.constantFrom(
    "Some words",
    "2024 was a year",
    "**Bold** start",
    "# Heading",
    "Title\n===",
    "- one\n- two",
    "1. one",
    "  indented a little",
    "> quoted",
    "* * *",
    "| a | b |\n|---|---|\n| 1 | 2 |",
    "```js\na\n\nb\n```",
  );
  const text = fc
    .array(fc.tuple(block, fc.constantFrom("\n\n", "\n\n\n", "\n")), { maxLength: 8 })
    .map((parts) => parts.flat().join(""));
  const property = fc.property(text, fc.integer({ min: 1, max: 20 }), (text, step) => {
    expect(streamed(text, step).flatMap(treesOf)).toEqual(treesOf(text));
  });
  fc.assert(property, { numRuns: SOAKING ? 2000 : 200, seed: 1 });
});
