/** Random values for property tests. */

import * as fc from "fast-check";

export const anyText = fc.oneof(
  fc.string({ unit: "binary" }),
  fc.string({ unit: "grapheme", maxLength: 200, size: "max" }),
);

const key = fc.oneof(anyText, fc.constantFrom("__proto__", "constructor", "toJSON", ""));
const fraction = fc.double({ noNaN: true, noDefaultInfinity: true, noInteger: true });

/** Any value of the wire's subset of CBOR. */
export const { wireValue } = fc.letrec((tie) => ({
  wireValue: fc.oneof(
    { maxDepth: 4 },
    fc.constantFrom(null, true, false),
    fc.integer(),
    fc.maxSafeInteger(),
    fraction,
    anyText,
    fc.uint8Array(),
    fc.array(tie("wireValue"), { maxLength: 6 }),
    fc.array(fc.tuple(key, tie("wireValue")), { maxLength: 6 }).map(Object.fromEntries),
  ),
}));
