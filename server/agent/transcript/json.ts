/** Writes JSON for any value that a tool or an extension may return. */

import { configure } from "safe-stable-stringify";

const stringify = configure({ deterministic: false, bigint: true, circularValue: "[Circular]" });
const stringifySorted = configure({ deterministic: true });

/**
 * Like `JSON.stringify`, but does not throw on a cycle or a BigInt. One in a tool's details would lose the whole entry.
 */
export function toJson(value: unknown): string {
  return stringify(value) ?? "null";
}

/** The same text for equal values, whatever the order of their keys. */
export function toCanonicalJson(value: object): string {
  return stringifySorted(value) ?? "null";
}
