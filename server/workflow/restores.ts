/** Rewinds, discards and undoes, as commands of a session. `restoring.ts` does their work on the files. */

import { hash } from "node:crypto";
import type { Params } from "../../protocol/commands.ts";
import type { Restored } from "../../protocol/workspace/undo.ts";
import { busy } from "../common/errors.ts";
import { newId } from "../common/ids.ts";
import type { Command } from "../store/receipts.ts";
import { restoreNotice } from "./checkpoints/notices.ts";
import type { RestoreRequest } from "./operation-schemas.ts";
import type { Workflow } from "./workflow.ts";

export function rewind(workflow: Workflow, params: Params<"rewind">, command: Command): Promise<Restored> {
  return carryOut(workflow, { type: "rewind", params }, command);
}

export function undo(workflow: Workflow, params: Params<"undo">, command: Command): Promise<Restored> {
  return carryOut(workflow, { type: "undo", params }, command);
}

export function discard(workflow: Workflow, params: Params<"discard">, command: Command): Promise<Restored> {
  return carryOut(workflow, { type: "discard", params }, command);
}

/** The step's id comes from the command's key. So a command that is sent again after a crash finds what it has done. */
function carryOut(workflow: Workflow, restore: RestoreRequest, command: Command): Promise<Restored> {
  const { key, by } = command;
  const id = key === undefined ? newId() : hash("sha256", key, "base64url").slice(0, 16);
  return workflow.sessions.use(restore.params.session, async (session) => {
    const run = await session.admitThenStart(command, async (admitted) => {
      const request = { session: session.id, restore, head: admitted.state.head };
      const { changesFiles, move } = await workflow.operate("planRestore", request);
      // Whatever could refuse the move must do so before any file changes.
      if (admitted.state.run || (move && admitted.state.shells.length > 0)) throw busy();
      if (move) await admitted.loadAgent();

      const apply = () => workflow.operate("applyRestore", { ...request, id, by });
      const outcome = await (changesFiles
        ? workflow.running.exclusively(await session.checkDirectory(), apply)
        : apply());
      // A notice would be left behind on the old branch, or would look like a branch of its own.
      if (move)
        return {
          type: "navigate",
          item: move.item,
          tip: false,
          summarize: false,
          ...(move.before && { before: true }),
        };
      const notices = outcome && outcome.files > 0 ? [restoreNotice({ ...outcome, by })] : [];
      await admitted.append(notices, () => ({ receipt: admitted.receipt() }));
      return undefined;
    });
    const { files = 0, skipped = [] } = (await workflow.operate("findRestore", { session: session.id, id })) ?? {};
    return { id, files, skipped, run: run || null, revision: session.revision };
  });
}
