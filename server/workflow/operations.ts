/** The code of each operation on a directory. Most of it is loaded when it is first needed. */

import { completePath } from "../workspace/completion.ts";
import { listFiles, readChunk } from "../workspace/listing.ts";
import type { FileWork } from "./file-work.ts";
import type { Operation, OperationParams, OperationResult } from "./operation-schemas.ts";

const review = () => import("./review.ts");
const committing = () => import("./committing.ts");
const previews = () => import("./undo/previews.ts");
const restoring = () => import("./undo/restoring.ts");

type Operations = {
  [Name in Operation]: (work: FileWork, params: OperationParams<Name>) => Promise<OperationResult<Name>>;
};

export const OPERATIONS: Operations = {
  listFiles: async (work, { session, path = "." }) => listFiles(await work.confineOf(session), path),
  readFile: async (work, { session, path, offset = 0 }) => readChunk(await work.confineOf(session), path, offset),
  completePath: async (work, { session, text }) => ({ paths: await completePath(await work.confineOf(session), text) }),
  changes: async (work, params) => (await review()).changes(work, params),
  diff: async (work, params) => (await review()).diff(work, params),
  branch: async (work, params) => (await committing()).branch(work, params),
  lastCommit: async (work, params) => (await committing()).lastCommit(work, params),
  commit: async (work, params) => (await committing()).commit(work, params),
  previewRewind: async (work, params) => (await previews()).previewRewind(work, params),
  previewUndo: async (work, params) => (await previews()).previewUndo(work, params),
  restores: async (work, params) => (await previews()).restores(work, params),
  planRestore: async (work, params) => (await restoring()).planRestore(work, params),
  applyRestore: async (work, params) => (await restoring()).applyRestore(work, params),
  findRestore: async (work, params) => (await restoring()).findOutcome(work, params),
};
