/** JSON for whatever a tool or an extension hands over. */

import { configure } from "safe-stable-stringify";

const stringify = configure({ deterministic: false, bigint: true, circularValue: "[Circular]" });
const stringifySorted = configure({ deterministic: true });

/** Like `JSON.stringify`, but a cycle or a BigInt in one tool's details does not cost the whole entry. */
export function toJson(value: unknown): string {
  return stringify(value) ?? "null";
}

/** The same text for equal values, whatever the order of their keys. */
export function toCanonicalJson(value: object): string {
  return stringifySorted(value) ?? "null";
}
