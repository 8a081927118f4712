/** Makes sessions and forks that have a worktree of their own. */

import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { basename, join, relative } from "node:path";
import { contains, FILES } from "../../../local/paths.ts";
import type { Params } from "../../../protocol/commands.ts";
import type { Worktree } from "../../../protocol/snapshot.ts";
import type { NewWorktree } from "../../../protocol/workspace/worktrees.ts";
import { KeyedQueue } from "../../common/keyed-queue.ts";
import { projectPathOf, recordFile, type WorktreeRecord } from "../../common/worktree-records.ts";
import { findSession, isTrusted, planFork, planNew, type SessionPlan } from "../../session/index.ts";
import type { Command } from "../../store/receipts.ts";
import { copyCheckpoint } from "../../workspace/checkpoints/copy.ts";
import { firstFree } from "../../workspace/worktrees/git.ts";
import {
  addWorktree,
  chooseBranch,
  commonDirOf,
  listBranches,
  repositoryOf,
  resolveBase,
  slugOf,
} from "../../workspace/worktrees/make.ts";
import { someOf } from "../wording.ts";
import type { Workflow } from "../workflow.ts";
import { allRecords, finishOrUndo, saveRecord } from "../worktree-records.ts";
import { filesAt } from "./fork-point.ts";
import { setUp } from "./set-up.ts";

/** One worktree is made at a time in each data directory, so that two cannot choose the same name. */
const queue = new KeyedQueue();

interface Request extends Exclude<NewWorktree, boolean> {
  /** The directory whose place in its repository the session is to have in the worktree. */
  source: string;
  /** The owner's decision for the session. Null follows the server's setting and pi's saved decisions. */
  trusted: boolean | null;
}

/** Makes the worktree, and resolves with the session's directory in it. */
type Make = (request: Request) => Promise<{ cwd: string; worktree: Worktree; remarks: string[] }>;

export { listBranches };

export function create(workflow: Workflow, params: Params<"create">, command: Command): Promise<string> {
  const { deps } = workflow;
  return withWorktree(workflow, command, async (make) => {
    const source = await deps.directories.resolve(params.cwd);
    const { cwd } = await make({ label: params.name, ...optionsIn(params.worktree), source, trusted: null });
    return planNew(deps, { ...params, cwd });
  });
}

export function fork(workflow: Workflow, params: Params<"fork">, command: Command): Promise<string> {
  const { deps, checkpoints } = workflow;
  const { session, item, before = false, name } = params;
  return withWorktree(workflow, command, async (make) => {
    const { root: source } = await workflow.confineOf(session);
    await repositoryOf(source);
    const plan = await planFork(deps, session, item === undefined ? undefined : { entry: item, before }, name);
    const place = checkpoints.stores.placeOf(source);
    const { checkpoint, commit } = await filesAt(workflow, place, params);

    const { state } = await findSession(deps.store, session);
    const label = name ?? state.name ?? state.preview ?? undefined;
    const { cwd, worktree, remarks } = await make({
      label,
      ...optionsIn(params.worktree),
      base: commit,
      source,
      trusted: state.trusted,
    });
    const failures = await checkpoints.stores.locked(place.store, () => copyCheckpoint(place.store, checkpoint, cwd));
    if (failures.length > 0) remarks.push(`These could not be copied: ${someOf(failures.map(({ path }) => path))}.`);
    return { ...plan, session: { ...plan.session, cwd }, choices: { ...plan.choices, worktree } };
  });
}

/** The record is written before the worktree is made, so that whatever happens next can be cleaned up. */
async function withWorktree(
  workflow: Workflow,
  command: Command,
  plan: (make: Make) => Promise<SessionPlan>,
): Promise<string> {
  const { sessions, deps, settings } = workflow;
  let record: WorktreeRecord | undefined;
  let remarks: string[] = [];
  const make: Make = (request) =>
    queue.run(settings.folder, async () => {
      const { worktree, cwd } = await chooseNames(settings.folder, request);
      record = { worktree, commonDir: await commonDirOf(request.source) };
      await saveRecord(settings.folder, record);
      remarks = await addWorktree(worktree, worktree.commit, await isTrusted(deps, request.source, request.trusted));
      // The base may not have the session's directory, as when that is new or empty.
      await mkdir(cwd, { recursive: true });
      return { cwd, worktree, remarks };
    });

  await workflow.worktreesRecovered;
  let id: string;
  try {
    id = await sessions.create(command, async () => {
      const planned = await plan(make);
      if (record) await saveRecord(settings.folder, Object.assign(record, { session: planned.session.id }));
      return planned;
    });
  } finally {
    if (record) await finishOrUndo(deps.store, settings.folder, record);
  }
  await setUp(workflow, id, command.by, remarks);
  return id;
}

async function chooseNames(dataDir: string, request: Request): Promise<{ worktree: Worktree; cwd: string }> {
  const checkout = await repositoryOf(request.source);
  // A worktree of a worktree belongs to the same project.
  const repository = projectPathOf(dataDir, checkout);
  const base = await resolveBase(checkout, request.base);
  // A worktree that was removed may be restored, and then needs its branch's name.
  const known = (await allRecords(dataDir)).filter(({ worktree }) => worktree.repository === repository);
  const reserved = known.map(({ worktree }) => worktree.branch);
  const branch = await chooseBranch(repository, request.branch, request.label ?? "", reserved);

  // Inside the project, a worktree would be found by its searches, its tests and its builds.
  const folder = contains(repository, dataDir) ? `${repository}.${FILES.worktrees}` : join(dataDir, FILES.worktrees);
  const name = `${slugOf(basename(repository))}-${slugOf(branch.replace(/^pier[/-]/, ""))}`;
  const isTaken = (candidate: string): boolean => existsSync(candidate) || existsSync(recordFile(dataDir, candidate));
  const path = firstFree(join(folder, name), isTaken);
  return { worktree: { path, repository, branch, ...base }, cwd: join(path, relative(checkout, request.source)) };
}

function optionsIn(option: NewWorktree | undefined): Exclude<NewWorktree, boolean> {
  return typeof option === "object" ? option : {};
}
