/** Removes a session's worktree, and brings it back. */

import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import type { Params, Result } from "../../../protocol/commands.ts";
import { PierError } from "../../../protocol/errors.ts";
import type { Worktree } from "../../../protocol/snapshot.ts";
import type { WorktreeStatus } from "../../../protocol/workspace/worktrees.ts";
import { findRecord, type WorktreeRecord } from "../../common/worktree-records.ts";
import { findSession, isTrusted, type Session } from "../../session/index.ts";
import type { Command } from "../../store/receipts.ts";
import { statsOf } from "../../workspace/disk.ts";
import { inspectWorktree } from "../../workspace/worktrees/inspect.ts";
import { dropWorktree } from "../../workspace/worktrees/make.ts";
import { remakeWorktree, removeWorktree, saveWorktree } from "../../workspace/worktrees/remove.ts";
import { someOf } from "../wording.ts";
import type { Workflow } from "../workflow.ts";
import { saveRecord } from "../worktree-records.ts";
import { setUp } from "./set-up.ts";

const LISTED = 20;
const OUTSIDE_WORKSPACES =
  "The worktree's project is outside the server's workspaces. Make it a workspace again first.";

export function status(workflow: Workflow, { session }: Params<"worktree">): Promise<WorktreeStatus> {
  return workflow.sessions.peek(session, async (one) => {
    const worktree = reachable(recordOf(workflow, one));
    const { exists, uncommitted, unmerged, unsaved } = await inspectWorktree(worktree);
    const obstacle = await workflow.running.obstacleIn(worktree.path, { shellsCount: true, exceptRunOf: session });
    const some = (names: string[]): WorktreeStatus["unsaved"] => ({
      first: names.slice(0, LISTED),
      total: names.length,
    });
    return { exists, uncommitted: some(uncommitted), unmerged, unsaved: some(unsaved), ...(obstacle && { obstacle }) };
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
      const work = (): Promise<string> => saveAndRemove(workflow, session, record, force);
      const branch = await workflow.running.exclusively(record.worktree.path, work, { shellsCount: true });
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
      // Restoring makes a branch in the project, and can run its hooks.
      if (!deps.directories.allows(cwd)) throw new PierError("bad_directory", OUTSIDE_WORKSPACES);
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
async function saveAndRemove(
  workflow: Workflow,
  session: Session,
  record: WorktreeRecord,
  force = false,
): Promise<string> {
  const worktree = reachable(record);
  const inspection = await inspectWorktree(worktree);
  if (inspection.unsaved.length > 0 && !force) {
    const advice = "Nothing was removed. With `force`, they are lost for good.";
    throw new PierError(
      "unsaved",
      `Pier cannot save these from the worktree: ${someOf(inspection.unsaved)}. ${advice}`,
    );
  }
  workflow.terminals.closeIn(worktree.path);
  const latest = await saveWorktree(worktree, inspection, await trusts(workflow, session, record));
  // If an earlier removal was cut short, or is being repeated, what it saved is the whole.
  const removed = record.removed?.saved || (record.removed && !inspection.exists) ? record.removed : latest;
  await saveRecord(workflow.settings.folder, { ...record, removed });
  // Once Pier has deleted the branch, its name may be another session's.
  if (removed.branchDeleted) return removed.saved ?? "";
  const branchDeleted = await removeWorktree(worktree);
  await saveRecord(workflow.settings.folder, { ...record, removed: { ...removed, branchDeleted } });
  return removed.saved ?? "";
}

/** Undefined if the worktree is there. */
async function remake(workflow: Workflow, session: Session): Promise<string[] | undefined> {
  const { removed, restorations = 0, ...record } = recordOf(workflow, session);
  const worktree = reachable(record);
  if (await statsOf(worktree.path)) return undefined;
  const trusted = await trusts(workflow, session, record);
  const remarks = await remakeWorktree(worktree, removed, trusted).catch(async (error: unknown) => {
    await dropWorktree(worktree);
    throw error;
  });
  await saveRecord(workflow.settings.folder, { ...record, session: session.id, restorations: restorations + 1 });
  return remarks;
}

function trusts({ deps }: Workflow, { state }: Session, { worktree }: WorktreeRecord): Promise<boolean> {
  return isTrusted(deps, worktree.repository, state.trusted);
}

/** The project's checkout may itself have been a worktree, which the user has removed. */
function reachable({ worktree, commonDir }: WorktreeRecord): Worktree {
  return existsSync(worktree.repository) ? worktree : { ...worktree, repository: commonDir };
}

function recordOf({ settings }: Workflow, { state }: Session): WorktreeRecord {
  if (!state.worktree) throw new PierError("invalid_request", "This session has no worktree.");
  const record = findRecord(settings.folder, state.worktree.path);
  // In a cluster, this error sends the command on to a node that has the directory.
  if (!record) throw new PierError("bad_directory", "This server has no record of the session's worktree.");
  return record;
}
