/** Writes the wire's subset of CBOR. */

// cbor-x's default entry point calls `new Function`, which a strict Content-Security-Policy reports.
import { Encoder } from "cbor-x/index-no-eval";
import { LIMITS } from "./limits.ts";

const encoder = new Encoder({ useRecords: false, mapsAsObjects: false, tagUint8Array: false });

/**
 * Leaves out properties that are `undefined` and replaces lone surrogates.
 * Throws a TypeError for any other value outside the subset.
 */
export function encodeCbor(value: unknown): Uint8Array {
  return new Uint8Array(encodeInPlace(value));
}

/** @internal Like `encodeCbor`, but returns a view of cbor-x's own buffer. Copy it before encoding anything else. */
export function encodeInPlace(value: unknown): Uint8Array {
  return encoder.encode(narrow(value, 0));
}

/** Restricts a value to the subset. cbor-x has no strict mode: it would write tags, `undefined`, NaN and bad UTF-8. */
function narrow(value: unknown, depth: number): unknown {
  if (depth > LIMITS.depth) throw new TypeError(`Cannot encode a value nested deeper than ${LIMITS.depth}.`);
  if (value === null || typeof value === "boolean" || value instanceof Uint8Array) return value;
  if (typeof value === "string") return value.toWellFormed();
  if (typeof value === "number") return narrowNumber(value);
  // Spreading turns a hole into `undefined`, which is refused. `map` alone would skip it.
  if (Array.isArray(value)) return [...value].map((element) => narrow(element, depth + 1));
  if (!isPlainObject(value)) throw new TypeError(`Cannot encode ${Object.prototype.toString.call(value)}.`);

  // In a Map, keys such as "constructor" and "toJSON" have no special meaning to cbor-x.
  const map = new Map<string, unknown>();
  for (const key of Object.keys(value)) {
    const member = value[key];
    if (member !== undefined) map.set(key.toWellFormed(), narrow(member, depth + 1));
  }
  return map;
}

function narrowNumber(value: number): number | bigint {
  if (Number.isSafeInteger(value)) {
    // cbor-x would write a large integer as a float, which typed languages refuse to read as an integer.
    return Math.abs(value) >= 2 ** 31 ? BigInt(value) : value;
  }
  if (Number.isInteger(value) || !Number.isFinite(value)) throw new TypeError(`Cannot encode the number ${value}.`);
  return value;
}

function isPlainObject(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === "[object Object]";
}
