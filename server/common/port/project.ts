import Type, { type Static } from "typebox";
import { Nullable } from "../../../protocol/scalars.ts";

/** What decides which of the user's extensions and settings pi loads. */
export const Project = Type.Object({
  cwd: Type.String(),
  /** The owner's decision for a session. Null follows the server's setting and pi's saved decisions. */
  trusted: Nullable(Type.Boolean()),
});
export type Project = Static<typeof Project>;
