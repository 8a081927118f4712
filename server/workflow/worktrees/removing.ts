/** Removes a session's worktree, and brings it back. */

import { mkdir } from "node:fs/promises";
import type { Params, Result } from "../../../protocol/commands.ts";
import { PierError } from "../../../protocol/errors.ts";
import type { WorktreeStatus } from "../../../protocol/workspace/worktrees.ts";
import { findRecord, type WorktreeRecord } from "../../common/worktree-records.ts";
import { findSession, type Session } from "../../session/index.ts";
import type { Command } from "../../store/receipts.ts";
import { statsOf } from "../../workspace/disk.ts";
import { commitAt } from "../../workspace/git/commits.ts";
import { dropWorktree } from "../../workspace/worktrees/make.ts";
import { inspectWorktree, remakeWorktree, removeWorktree, saveWorktree } from "../../workspace/worktrees/remove.ts";
import { someOf } from "../wording.ts";
import type { Workflow } from "../workflow.ts";
import { saveRecord } from "./records.ts";
import { setUp } from "./set-up.ts";

const LISTED = 20;

export function status(workflow: Workflow, { session }: Params<"worktree">): Promise<WorktreeStatus> {
  return workflow.sessions.peek(session, async (one) => {
    const { exists, uncommitted, unmerged, unsaved } = await inspectWorktree(recordOf(workflow, one).worktree);
    const some = (names: string[]): WorktreeStatus["unsaved"] => ({
      first: names.slice(0, LISTED),
      total: names.length,
    });
    return { exists, uncommitted: some(uncommitted), unmerged, unsaved: some(unsaved) };
  });
}

export function remove(
  workflow: Workflow,
  { session: id, force }: Params<"removeWorktree">,
  command: Command,
): Promise<Result<"removeWorktree">> {
  const { by } = command;
  return workflow.sessions.use(id, async (session) => {
    const saved = await session.admit(command, async (admitted) => {
      const record = recordOf(workflow, session);
      await admitted.unloadAgent();
      const branch = await workflow.running.exclusively(record.worktree.path, () =>
        saveAndRemove(workflow, record, force),
      );
      const text = `${by.name} removed the worktree.${branch && ` What was not committed is on the branch ${branch}.`}`;
      await admitted.append([{ type: "notice", code: "worktree", text, by }], () => ({
        receipt: admitted.receipt(branch),
      }));
      return branch;
    });
    // This makes the snapshot say that the directory has gone.
    await session.checkDirectory().catch(() => {});
    return { saved: saved || null, revision: session.revision };
  });
}

export function restore(
  workflow: Workflow,
  { session: id }: Params<"restoreWorktree">,
  command: Command,
): Promise<Result<"restoreWorktree">> {
  const { sessions, deps, running } = workflow;
  return sessions.use(id, async (session) => {
    const remarks: string[] = [];
    await session.admit(command, async (admitted) => {
      const { worktree } = recordOf(workflow, session);
      const { cwd } = await findSession(deps.store, id);
      await admitted.unloadAgent();
      const remade = await running.exclusively(worktree.path, () => remake(workflow, session));
      if (remade) remarks.push(`${command.by.name} restored the worktree.`, ...remade);
      await mkdir(cwd, { recursive: true });
      await admitted.commit(() => ({ receipt: admitted.receipt() }));
      return undefined;
    });
    await session.checkDirectory();
    await setUp(workflow, id, command.by, remarks);
    return { revision: session.revision };
  });
}

/** Resolves with the branch that holds what was not committed, or with "". */
async function saveAndRemove(workflow: Workflow, record: WorktreeRecord, force = false): Promise<string> {
  const { worktree } = record;
  const inspection = await inspectWorktree(worktree);
  if (inspection.unsaved.length > 0 && !force) {
    const advice = "Nothing was removed. With `force`, they are lost for good.";
    throw new PierError(
      "unsaved",
      `Pier cannot save these from the worktree: ${someOf(inspection.unsaved)}. ${advice}`,
    );
  }
  workflow.terminals.closeIn(worktree.path);
  const tip = (await commitAt(worktree.repository, `refs/heads/${worktree.branch}`)) ?? record.removed?.tip ?? null;
  // After a crash in the middle of a removal, the first saving is the whole one.
  const latest = await saveWorktree(worktree, inspection);
  const saved = record.removed?.saved ?? latest;
  await saveRecord(workflow.settings.folder, { ...record, removed: { tip, saved } });
  await removeWorktree(worktree);
  return saved ?? "";
}

/** Undefined if the worktree is there. */
async function remake(workflow: Workflow, session: Session): Promise<string[] | undefined> {
  const { removed, restorations = 0, ...record } = recordOf(workflow, session);
  const { worktree } = record;
  if (await statsOf(worktree.path)) return undefined;
  const remarks = await remakeWorktree(worktree, removed?.tip ?? null, removed?.saved ?? null).catch(async (error) => {
    await dropWorktree(worktree);
    throw error;
  });
  await saveRecord(workflow.settings.folder, { ...record, session: session.id, restorations: restorations + 1 });
  return remarks;
}

function recordOf({ settings }: Workflow, { state }: Session): WorktreeRecord {
  if (!state.worktree) throw new PierError("invalid_request", "This session has no worktree.");
  const record = findRecord(settings.folder, state.worktree.path);
  // In a cluster, this error sends the command on to a node that has the directory.
  if (!record) throw new PierError("bad_directory", "This server has no record of the session's worktree.");
  return record;
}
