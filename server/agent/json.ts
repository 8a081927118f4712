/** JSON for whatever a tool or an extension hands over. */

import { configure } from "safe-stable-stringify";

const stringify = configure({ deterministic: false, bigint: true, circularValue: "[Circular]" });

/** Like `JSON.stringify`, but a cycle or a BigInt in one tool's details does not cost the whole entry. */
export function toJson(value: unknown): string {
  return stringify(value) ?? "null";
}
