/** Checks a value against its schema, and says in a few words why it does not fit. */

import type { Static, TSchema } from "typebox";
import { Compile, type Validator } from "typebox/compile";
import { PierError } from "../../protocol/errors.ts";
import { firstBytes } from "../../protocol/text.ts";

/** The explanation quotes field names that the caller chose. */
const MAX_BYTES = 300;

/** Compiled at first use, which keeps the start short. */
const validators = new WeakMap<TSchema, Validator>();

/** @param what Names the value in the refusal. */
export function checked<Schema extends TSchema>(schema: Schema, value: unknown, what: string): Static<Schema> {
  const validator = validators.get(schema) ?? Compile(schema as TSchema);
  validators.set(schema, validator);
  if (validator.Check(value)) return value as Static<Schema>;
  throw new PierError("invalid_request", `Bad ${what}: ${explain(validator, value)}.`);
}

function explain(validator: Validator, value: unknown): string {
  const errors = validator.Errors(value);
  // A misspelt field is also a missing one.
  const error = errors.find(({ keyword }) => keyword === "additionalProperties") ?? errors[0];
  if (!error) return "it does not fit the schema";

  const field = error.instancePath.slice(1).replaceAll("/", ".") || "it";
  if (error.keyword === "enum") return `${field} must be one of ${error.params.allowedValues.join(", ")}`;
  if (error.keyword === "additionalProperties") {
    return firstBytes(`${error.params.additionalProperties.join(", ")} is not a known field`, MAX_BYTES);
  }
  if (error.keyword === "boolean") return `${firstBytes(field, MAX_BYTES)} is not a known field`;
  return `${field} ${error.message}`;
}
