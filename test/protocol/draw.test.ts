import * as fc from "fast-check";
import { expect, test } from "vitest";
import { drawProgress, positionOf } from "../../protocol/index.ts";

const REVISION = 7;
const reply = [{ id: "r", kind: "assistant", time: 0, content: [] }];
const tool = [{ id: "t", kind: "tool", time: 0, content: [{ type: "text", text: "", position: 0 }] }];

function appendsFor(pieces) {
  return pieces.map((text, index) => {
    const offset = Buffer.byteLength(pieces.slice(0, index).join(""));
    const opens = index === 0 ? { type: "text" } : undefined;
    return { type: "append", revision: REVISION, item: "r", block: 0, offset, text, opens };
  });
}

function drawAll(live, frames) {
  return frames.reduce((shown, frame) => {
    const drawn = drawProgress(shown, REVISION, frame);
    return typeof drawn === "string" ? shown : drawn;
  }, live);
}

test("P2: whatever is dropped, repeated or reordered, the text is a prefix of what was streamed", () => {
  const pieces = fc.array(fc.string({ unit: "binary", minLength: 1 }), { minLength: 1 });
  const property = fc.property(pieces, fc.array(fc.nat()), (texts, picks) => {
    const frames = appendsFor(texts);
    const shuffled = drawAll(
      reply,
      picks.map((pick) => frames[pick % frames.length]),
    );
    expect(texts.join("").startsWith(shuffled[0].content[0]?.text ?? "")).toBe(true);
    expect(drawAll(shuffled, frames)[0].content[0].text).toBe(texts.join(""));
    expect(reply[0].content).toEqual([]);
  });
  fc.assert(property, { numRuns: 500 });
});

test("a frame that is out of place is told apart from one that is old", () => {
  const [first, second] = appendsFor(["é", "b"]);
  expect(drawProgress(reply, REVISION, second)).toBe("gap");
  expect(drawProgress(reply, REVISION - 1, first)).toBe("gap");
  expect(drawProgress(reply, REVISION, { ...first, item: "other" })).toBe("gap");
  expect(drawProgress(reply, REVISION + 1, first)).toBe("stale");
  expect(drawProgress(drawAll(reply, [first]), REVISION, first)).toBe("stale");
});

test("the tail with the highest number wins", () => {
  const tail = (number) => ({
    type: "tail",
    revision: REVISION,
    item: "t",
    block: 0,
    number,
    keep: 0,
    text: `tail ${number}`,
  });
  expect(drawAll(tool, [tail(1), tail(3), tail(2)])[0].content[0].text).toBe("tail 3");
});

test("every frame raises the position, even one that only opens a block", () => {
  const frames = appendsFor(["", "a"]);
  expect([0, 1, 2].map((count) => positionOf(drawAll(reply, frames.slice(0, count))))).toEqual([0, 1, 2]);
});
