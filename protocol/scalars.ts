/** The small schemas that the messages share. */

import Type, { type TNull, type TSchema, type TUnion } from "typebox";
import { LIMITS } from "./limits.ts";

/** Names a session, an item, a run, a queued prompt or a large value. Ids are opaque. */
export const Id = Type.String({ minLength: 1, maxLength: 200 });

export const Count = Type.Integer({ minimum: 0 });

/** Milliseconds since 1970 on the server's clock. */
export const Time = Type.Integer();

export const DisplayName = Type.String({ maxLength: LIMITS.displayNameLength });

export const Bytes = Type.Refine(
  Type.Unsafe<Uint8Array>({}),
  (value) => value instanceof Uint8Array,
  () => "must be a byte string",
);

export function Nullable<Schema extends TSchema>(schema: Schema): TUnion<[Schema, TNull]> {
  return Type.Union([schema, Type.Null()]);
}

/** For what clients send: a misspelt field is refused, not ignored. */
export const STRICT = { additionalProperties: false } as const;
