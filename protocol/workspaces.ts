/** The owner's list of the directories in which sessions may run. */

import Type, { type Static } from "typebox";
import { command, key, Nothing, Path } from "./command.ts";

const Workspace = Type.Object({
  path: Type.String(),
  /** It was given when the server was started, so no command removes it. */
  fixed: Type.Boolean(),
  /** The server that answered has no such directory at present. */
  missing: Type.Boolean(),
});
export type Workspace = Static<typeof Workspace>;

export const WORKSPACES = {
  workspaces: command({}, Type.Object({ workspaces: Type.Array(Workspace), editable: Type.Boolean() })),
  addWorkspace: command({ key, path: Path }, Type.Object({ path: Type.String() })),
  removeWorkspace: command({ key, path: Path }, Nothing),
};
