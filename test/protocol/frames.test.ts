import * as pi from "@earendil-works/pi-protocol";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { encodeCbor, encodeFrame, FrameReader, LIMITS } from "../../protocol/index.ts";
import { wireValue } from "../support/arbitraries.ts";

function prefix(length) {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(length);
  return bytes;
}

test("messages come out the same however the stream is split or joined", () => {
  const property = fc.property(fc.array(wireValue), fc.array(fc.nat()), (messages, places) => {
    const stream = Buffer.concat(messages.map(encodeFrame));
    const cuts = [0, ...places.map((place) => place % (stream.length + 1)).sort((a, b) => a - b), stream.length];
    const reader = new FrameReader();
    const read = cuts.slice(1).flatMap((end, index) => [...reader.read(stream.subarray(cuts[index], end))]);
    expect(read.map(encodeCbor)).toEqual(messages.map(encodeCbor));
  });
  fc.assert(property, { numRuns: 500 });
});

test("a frame is laid out as pi lays it out", () => {
  const property = fc.property(wireValue, (message) => {
    expect(encodeFrame(message)).toEqual(pi.encodeFrame(encodeCbor(message)));
  });
  fc.assert(property);
});

test("a frame can arrive a byte at a time", () => {
  const reader = new FrameReader();
  const text = "é".repeat(5000);
  expect([...encodeFrame(text)].flatMap((byte) => [...reader.read(Uint8Array.of(byte))])).toEqual([text]);
});

test("a length over the limit is refused from its prefix alone", () => {
  expect([...new FrameReader().read(prefix(LIMITS.frameBytes))]).toEqual([]);
  expect(() => [...new FrameReader().read(prefix(LIMITS.frameBytes + 1))]).toThrow("the limit is 16777216");
});

test("a declared length reserves no memory", () => {
  const before = process.memoryUsage().arrayBuffers;
  const readers = Array.from({ length: 100 }, () => new FrameReader());
  for (const reader of readers) [...reader.read(Buffer.concat([prefix(LIMITS.frameBytes), Buffer.of(1)]))];
  expect(process.memoryUsage().arrayBuffers - before).toBeLessThan(LIMITS.frameBytes);
});

test("an empty frame is refused", () => {
  expect(() => [...new FrameReader().read(prefix(0))]).toThrow("empty");
});

test("a message that is too long is not written", () => {
  expect(() => encodeFrame(new Uint8Array(LIMITS.frameBytes))).toThrow("the limit is");
});
