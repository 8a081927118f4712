/** Checks a value against its schema, and says in a few words why it does not fit. */

import type { Static, TSchema } from "typebox";
import { Compile, type Validator } from "typebox/compile";
import { Pointer } from "typebox/value";
import { TOO_MANY_ENTRIES } from "../../protocol/cbor-decode.ts";
import { PierError } from "../../protocol/errors.ts";
import { firstBytes } from "../../protocol/text.ts";

/** Limits the explanation, since it quotes field names that the caller chose. */
const MAX_BYTES = 300;

/** Each schema is compiled at its first use, so that the server starts quickly. */
const validators = new WeakMap<TSchema, Validator>();

/** @param what The name of the value, for the error message. */
export function checked<Schema extends TSchema>(schema: Schema, value: unknown, what: string): Static<Schema> {
  const validator = validators.get(schema) ?? Compile(schema as TSchema);
  validators.set(schema, validator);
  if (validator.Check(value)) return value as Static<Schema>;
  throw new PierError("invalid_request", `Bad ${what}: ${explain(validator, value)}.`);
}

function explain(validator: Validator, value: unknown): string {
  const errors = validator.Errors(value);
  // A misspelt field is reported both as unknown and as missing. Prefer the error that names the misspelling.
  const error = errors.find(({ keyword }) => keyword === "additionalProperties") ?? errors[0];
  if (!error) return "it does not fit the schema";

  const field = firstBytes(error.instancePath.slice(1), MAX_BYTES).replaceAll("/", ".") || "it";
  if (Pointer.Get(value, error.instancePath) === TOO_MANY_ENTRIES) return `${field} has too many entries`;
  if (error.keyword === "enum") return `${field} must be one of ${error.params.allowedValues.join(", ")}`;
  if (error.keyword === "additionalProperties") {
    return firstBytes(`${error.params.additionalProperties.join(", ")} is not a known field`, MAX_BYTES);
  }
  if (error.keyword === "boolean") return `${field} is not a known field`;
  return `${field} ${error.message}`;
}
