/** What the schemas of commands are built from. */

import Type, { type TObject, type TProperties } from "typebox";
import { Count, Id, STRICT } from "./scalars.ts";

export function command<Fields extends TProperties, Outcome extends TObject>(
  fields: Fields,
  result: Outcome,
): { params: TObject<Fields>; result: Outcome } {
  return { params: Type.Object(fields, STRICT), result };
}

/** Sent again with the same key, a command takes effect once and gets the same answer. */
export const key = Type.Optional(Id);

/** Absent means false. */
export const flag = Type.Optional(Type.Boolean());

export const Path = Type.String({ maxLength: 4096 });

export const Nothing = Type.Object({}, STRICT);

/** The first snapshot that shows the command's effect has this revision. */
export const Applied = Type.Object({ revision: Count });
