/** Says in a few words why a value does not fit its schema. */

import type { Validator } from "typebox/compile";
import { firstBytes } from "../../protocol/text.ts";

/** The explanation quotes field names that the caller chose. */
const MAX_BYTES = 300;

export function explain(validator: Validator, value: unknown): string {
  const [error] = validator.Errors(value);
  if (!error) return "it does not fit the schema";

  const field = error.instancePath.slice(1).replaceAll("/", ".") || "params";
  if (error.keyword === "enum") return `${field} must be one of ${error.params.allowedValues.join(", ")}`;
  if (error.keyword === "additionalProperties") {
    return firstBytes(`${error.params.additionalProperties.join(", ")} is not a known field`, MAX_BYTES);
  }
  if (error.keyword === "boolean") return `${firstBytes(field, MAX_BYTES)} is not a known field`;
  return `${field} ${error.message}`;
}
