import * as pi from "@earendil-works/pi-protocol";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { decodeCbor, encodeCbor, LIMITS } from "../../protocol/index.ts";
import { wireValue } from "../support/arbitraries.ts";

const hex = (text) => new Uint8Array(Buffer.from(text, "hex"));
const nested = (depth) => (depth === 0 ? 0 : [nested(depth - 1)]);

/** Shows what `toEqual` would overlook or trip over: the order of keys, and keys such as "constructor". */
function spell(value) {
  if (value instanceof Uint8Array) return { bytes: [...value] };
  if (Array.isArray(value)) return value.map(spell);
  if (typeof value !== "object" || value === null) return value;
  return { map: Object.entries(value).map(([key, member]) => [key, spell(member)]) };
}

function outcome(decode, bytes) {
  try {
    return { value: spell(decode(bytes)) };
  } catch {
    return "refused";
  }
}

describe("against pi's own codec", () => {
  test("pi reads back whatever is written", () => {
    const property = fc.property(wireValue, (value) => {
      expect(spell(pi.decodeCbor(encodeCbor(value)))).toEqual(spell(value));
    });
    fc.assert(property, { numRuns: 2000 });
  });

  test("whatever pi writes is read back", () => {
    const property = fc.property(wireValue, (value) => {
      expect(spell(decodeCbor(pi.encodeCbor(value)))).toEqual(spell(value));
    });
    fc.assert(property, { numRuns: 2000 });
  });

  test("damaged and random bytes are accepted or refused exactly as pi does", () => {
    const damaged = fc.tuple(wireValue, fc.nat(), fc.nat(255)).map(([value, position, byte]) => {
      const bytes = encodeCbor(value);
      return bytes.with(position % bytes.length, byte);
    });
    const seen = new Set();
    const property = fc.property(fc.oneof(damaged, fc.uint8Array({ maxLength: 12 })), (bytes) => {
      const ours = outcome(decodeCbor, bytes);
      expect(ours).toEqual(outcome(pi.decodeCbor, bytes));
      seen.add(ours === "refused");
    });
    fc.assert(property, { numRuns: 10_000 });
    expect(seen.size).toBe(2);
  });
});

describe("decoding", () => {
  test.each([
    ["a tag", "c11a514b67b0", "tags"],
    ["an indefinite array", "9f01ff", "indefinite"],
    ["undefined", "f7", "simple values"],
    ["a half-precision float", "f93c00", "simple values"],
    ["NaN", "fb7ff8000000000000", "not finite"],
    ["an integer beyond 2^53", "1b0020000000000000", "beyond"],
    ["a repeated key", "a2616101616102", "repeats"],
    ["a number as a key", "a10102", "not a string"],
    ["invalid UTF-8", "62c328", "UTF-8"],
    ["a second value", "0101", "follow"],
    ["a string longer than the bytes", "7affffffff61", "ends in the middle"],
    ["a count that no frame could hold", "9affffffff", "entries"],
  ])("refuses %s", (_, bytes, reason) => {
    expect(() => decodeCbor(hex(bytes))).toThrow(reason);
  });

  test("accepts nesting up to the limit and no deeper", () => {
    expect(decodeCbor(hex(`${"81".repeat(LIMITS.depth)}00`))).toEqual(nested(LIMITS.depth));
    expect(() => decodeCbor(hex(`${"81".repeat(LIMITS.depth + 1)}00`))).toThrow("nested");
  });

  test("keeps __proto__ as an ordinary key", () => {
    const value = decodeCbor(encodeCbor(JSON.parse('{"__proto__": {"admin": true}}')));
    expect(Object.keys(value)).toEqual(["__proto__"]);
    expect(value.admin).toBeUndefined();
  });

  test.each(["__proto__", "constructor", "plain"])("keeps the key %s once, and refuses it twice", (key) => {
    const pair = [...encodeCbor(key), 1];
    const value = decodeCbor(Uint8Array.of(0xa1, ...pair));
    expect(Object.getOwnPropertyDescriptor(value, key)).toEqual(Object.getOwnPropertyDescriptor({ one: 1 }, "one"));
    expect(() => decodeCbor(Uint8Array.of(0xa2, ...pair, ...pair))).toThrow("repeats a key");
  });

  test("keeps a U+FEFF at the start of a long string", () => {
    const text = `\ufeff${"x".repeat(500)}`;
    expect(decodeCbor(encodeCbor(text))).toBe(text);
  });
});

describe("encoding", () => {
  test("leaves out undefined properties and mends lone surrogates", () => {
    const bytes = encodeCbor({ gone: undefined, short: "\ud83d", long: `${"x".repeat(200)}\ude00` });
    expect(pi.decodeCbor(bytes)).toStrictEqual({ short: "\ufffd", long: `${"x".repeat(200)}\ufffd` });
  });

  test("writes a timestamp as an integer", () => {
    expect(encodeCbor(1_700_000_000_000)).toEqual(hex("1b0000018bcfe56800"));
  });

  test.each(
    [Number.NaN, 2 ** 53, 1n, new Date(0), new Map(), () => {}, [undefined], nested(LIMITS.depth + 1)].map((v) => [v]),
  )("refuses a value outside the subset (%#)", (value) => {
    expect(() => encodeCbor(value)).toThrow(TypeError);
  });

  test("returns bytes that later calls leave alone", () => {
    const first = encodeCbor("first");
    for (let round = 0; round < 100; round++) encodeCbor("x".repeat(10_000));
    expect(decodeCbor(first)).toBe("first");
  });
});
