import Type, { type TLiteral, type TObject, type TProperties } from "typebox";
import { STRICT } from "../../protocol/scalars.ts";

/** The schema of one member of a union whose members are told apart by `type`. It allows no other fields. */
export function variant<Name extends string, Fields extends TProperties>(
  type: Name,
  fields: Fields,
): TObject<{ type: TLiteral<Name> } & Fields> {
  return Type.Object({ type: Type.Literal(type), ...fields }, STRICT);
}
