/** What a person can see before they rewind or undo. */

import { createHash } from "node:crypto";
import type { Params, Result } from "../../../protocol/commands.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { PreviewedFile, RestorePreview } from "../../../protocol/workspace/undo.ts";
import { hasChangedSince, type Plan, type PlannedFile, planRestore } from "../../workspace/checkpoints/plan.ts";
import { reversalsOf } from "../../workspace/checkpoints/spans.ts";
import { detailsOf, type Place } from "../../workspace/checkpoints/store.ts";
import { forEachPaced } from "../../workspace/disk.ts";
import { countCommits, isRepository } from "../../workspace/git/commits.ts";
import { toText } from "../../workspace/git/paths.ts";
import { isSpan, type Log } from "../checkpoints/log.ts";
import { findPrompt } from "../checkpoints/prompts.ts";
import type { FileWork } from "../file-work.ts";
import { findRestore, since, type Target } from "./targets.ts";

const OMISSIONS_LISTED = 20;

export async function previewRewind(work: FileWork, params: Params<"previewRewind">): Promise<RestorePreview> {
  const { store } = work.deps;
  const prompt = await findPrompt(store, params.session, params.item);
  const { place, log } = await openLog(work, params.session);
  return preview(work, place, await since(store, log, prompt));
}

export async function previewUndo(work: FileWork, { session, id }: Params<"previewUndo">): Promise<RestorePreview> {
  const { place, log } = await openLog(work, session);
  return preview(work, place, { steps: [findRestore(log, id)], turnsNotCovered: 0 });
}

export async function restores(work: FileWork, { session }: Params<"restores">): Promise<Result<"restores">> {
  const { log } = await openLog(work, session);
  const steps = log.steps.filter((step) => step.kind !== "turn").reverse();
  return {
    restores: steps
      .map(({ id, kind, time, by, files, paths, head }) => ({ id, kind, time, by, files, paths, conversation: !!head }))
      .filter(({ files, conversation }) => files > 0 || conversation),
  };
}

export async function openLog(work: FileWork, session: string): Promise<{ place: Place; log: Log }> {
  const { checkpoints } = work;
  const place = checkpoints.stores.placeOf((await work.confineOf(session)).root);
  return { place, log: await checkpoints.logOf(place, session) };
}

/** Undefined if the steps changed no file. Call it only while the store is locked. */
export async function planFor(place: Place, { steps }: Target, keep?: string[]): Promise<Plan | undefined> {
  const reversals = await reversalsOf(place.store, steps.filter(isSpan));
  return reversals.length > 0 ? planRestore(place, reversals, keep) : undefined;
}

export async function digestOf(plan: Plan | undefined): Promise<string> {
  const digest = createHash("sha256");
  await forEachPaced(plan?.files ?? [], ({ path, current, target, unsaved }) => {
    digest.update(`${path}\0${current} ${target} ${unsaved}\0`);
  });
  return digest.digest("base64url");
}

async function preview({ checkpoints }: FileWork, place: Place, target: Target): Promise<RestorePreview> {
  const { plan, omitted } = await checkpoints.stores.locked(place.store, async () => ({
    plan: await planFor(place, target),
    omitted: await omittedDuring(place, target),
  }));
  const needsAttention = (file: PlannedFile): boolean => hasChangedSince(file) || file.uncertain || file.blocked;
  const all = plan?.files ?? [];
  const inOrder = [...all.filter(needsAttention), ...all.filter((file) => !needsAttention(file))];
  const turn = target.steps.find((step) => step.kind === "turn");
  return {
    files: inOrder.slice(0, LIMITS.fileEntries).map(describe),
    total: all.length,
    turnsNotCovered: target.turnsNotCovered,
    pathsNotCovered: omitted.slice(0, OMISSIONS_LISTED).map(toText),
    commits: turn ? await commitsSince(place.root, turn.commit) : 0,
    digest: await digestOf(plan),
  };
}

/** This includes what a step removed while it was not covered, and so cannot come back. */
async function omittedDuring({ store }: Place, { steps }: Target): Promise<string[]> {
  const checkpoints = steps.filter(isSpan).flatMap(({ before, after }) => [before, after]);
  const paths = new Set<string>();
  for (const checkpoint of new Map(checkpoints.map((one) => [one.details, one])).values()) {
    for (const [path] of (await detailsOf(store, checkpoint)).omitted) paths.add(path);
  }
  return [...paths].sort();
}

function describe(file: PlannedFile): PreviewedFile {
  const { path, target, uncertain, unsaved, blocked } = file;
  const action = target === null ? "delete" : "restore";
  return { path: toText(path), action, changedSince: hasChangedSince(file), uncertain, unsaved, blocked };
}

async function commitsSince(root: string, commit: string | null): Promise<number> {
  if (commit === null && !(await isRepository(root))) return 0;
  // Counting fails before the repository's first commit.
  return countCommits(root, [commit ? `${commit}..HEAD` : "HEAD"]).catch(() => 0);
}
