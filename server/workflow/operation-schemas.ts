/**
 * Every operation that touches a session's directory. For a sandboxed session each runs inside the sandbox, so it takes
 * and gives plain data, and its result is checked against its schema.
 */

import Type, { type Static } from "typebox";
import { COMMANDS } from "../../protocol/commands.ts";
import { Actor } from "../../protocol/people.ts";
import { Count, Id, Nullable } from "../../protocol/scalars.ts";
import { Restore, Restored } from "../../protocol/workspace/undo.ts";
import { type ParamsOf, type ResultOf, request } from "../common/port/envelopes.ts";
import { variant } from "../common/variant.ts";

export const RestoreRequest = Type.Union([
  variant("rewind", { params: COMMANDS.rewind.params }),
  variant("undo", { params: COMMANDS.undo.params }),
  variant("discard", { params: COMMANDS.discard.params }),
]);
export type RestoreRequest = Static<typeof RestoreRequest>;

/** `head` is where the conversation is. */
const restoring = { session: Id, restore: RestoreRequest, head: Nullable(Id) };

const RestoreOutcome = Type.Object({
  kind: Restore.properties.kind,
  files: Count,
  paths: Restore.properties.paths,
  skipped: Restored.properties.skipped,
});
export type RestoreOutcome = Static<typeof RestoreOutcome>;

const CommitId = Type.String({ pattern: "^[0-9a-f]{40,64}$" });

export const OPERATION_SCHEMAS = {
  listFiles: COMMANDS.listFiles,
  readFile: COMMANDS.readFile,
  completePath: COMMANDS.completePath,
  changes: COMMANDS.changes,
  diff: COMMANDS.diff,
  branch: COMMANDS.branch,
  previewRewind: COMMANDS.previewRewind,
  previewUndo: COMMANDS.previewUndo,
  restores: COMMANDS.restores,
  lastCommit: request({ session: Id }, Nullable(CommitId)),
  commit: {
    params: COMMANDS.commit.params,
    result: Type.Object({ commit: CommitId, files: Count, output: Type.String() }),
  },
  /** Says what a restore would do, or refuses it. `move` is where the conversation is to go. */
  planRestore: request(
    restoring,
    Type.Object({ changesFiles: Type.Boolean(), move: Nullable(Type.Object({ item: Id, before: Type.Boolean() })) }),
  ),
  /** Does nothing if the step `id` has been made already. */
  applyRestore: request({ ...restoring, id: Id, by: Actor }, Nullable(RestoreOutcome)),
  findRestore: request({ session: Id, id: Id }, Nullable(RestoreOutcome)),
};

export type Operation = keyof typeof OPERATION_SCHEMAS;
export type OperationParams<Name extends Operation> = ParamsOf<typeof OPERATION_SCHEMAS, Name>;
export type OperationResult<Name extends Operation> = ResultOf<typeof OPERATION_SCHEMAS, Name>;
