import * as fc from "fast-check";
import { expect, test } from "vitest";
import { firstBytes, lastBytes } from "../../protocol/text.ts";
import { anyText } from "../support/arbitraries.ts";

function longestFitting(characters, limit) {
  let bytes = 0;
  return characters.filter((character) => {
    bytes += Buffer.byteLength(character);
    return bytes <= limit;
  });
}

test("a start or an end is the longest run of whole characters that fits", () => {
  const property = fc.property(anyText, fc.nat(60), (text, limit) => {
    expect(firstBytes(text, limit)).toBe(longestFitting([...text], limit).join(""));
    expect(lastBytes(text, limit)).toBe(
      longestFitting([...text].reverse(), limit)
        .reverse()
        .join(""),
    );
  });
  fc.assert(property, { numRuns: 2000 });
});
