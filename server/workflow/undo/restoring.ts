/** The part of a rewind, a discard or an undo that works on files. Each saves what it replaces, and so can be undone. */

import type { Params } from "../../../protocol/commands.ts";
import { PierError } from "../../../protocol/errors.ts";
import type { Place } from "../../workspace/checkpoints/store.ts";
import { takeCheckpoint } from "../../workspace/checkpoints/take.ts";
import { Confine } from "../../workspace/confine.ts";
import { toBytePath, toText } from "../../workspace/git/paths.ts";
import { discardFiles, hasStagedVersion, planDiscard } from "../../workspace/review/discard.ts";
import { beginStep, carryOut, endStep, finishInterrupted, type NewStep } from "../checkpoints/journal.ts";
import { type Log, readLog } from "../checkpoints/log.ts";
import { findPrompt } from "../checkpoints/prompts.ts";
import type { FileWork } from "../file-work.ts";
import type { OperationParams, OperationResult, RestoreOutcome } from "../operation-schemas.ts";
import { someOf } from "../wording.ts";
import { digestOf, openLog, planFor } from "./previews.ts";
import { findRestore, since, type Target } from "./targets.ts";

/** What one command is going to do. */
interface Intent extends Pick<NewStep, "byHand">, Pick<OperationResult<"planRestore">, "move"> {
  /** Logs the step and changes the files, while the store is locked. Absent if no file is to change. */
  changeFiles: ((step: NewStep) => Promise<void>) | undefined;
}

type Request = OperationParams<"planRestore">;
type Choices = Pick<Params<"undo">, "session" | "keep" | "force" | "expect">;

export async function planRestore(work: FileWork, request: Request): Promise<OperationResult<"planRestore">> {
  const { changeFiles, move } = await decide(work, await openLog(work, request.session), request);
  return { changesFiles: changeFiles !== undefined, move };
}

export async function applyRestore(
  work: FileWork,
  request: OperationParams<"applyRestore">,
): Promise<RestoreOutcome | null> {
  const { session, restore, head, id, by } = request;
  const opened = await openLog(work, session);
  const { place } = opened;
  const { byHand, changeFiles, move } = await decide(work, opened, request);
  const step = { id, kind: restore.type, byHand, by, time: work.deps.clock.now(), head: move ? head : undefined };
  await work.checkpoints.stores.locked(place.store, async () => {
    await finishInterrupted(place);
    if (await outcomeIn(place, session, id)) return;
    await (changeFiles ? changeFiles(step) : logWithoutFiles(place, session, step));
  });
  return outcomeIn(place, session, id);
}

export async function findOutcome(
  work: FileWork,
  { session, id }: OperationParams<"findRestore">,
): Promise<RestoreOutcome | null> {
  return outcomeIn(work.checkpoints.stores.placeOf((await work.confineOf(session)).root), session, id);
}

async function decide(
  { deps: { store } }: FileWork,
  { place, log }: { place: Place; log: Log },
  { session, restore, head }: Request,
): Promise<Intent> {
  if (restore.type === "discard") {
    return { byHand: true, changeFiles: (step) => saveAndDiscard(place, step, restore.params), move: null };
  }
  if (restore.type === "undo") {
    const undone = findRestore(log, restore.params.id);
    const target = { steps: [undone], turnsNotCovered: 0 };
    return {
      byHand: undone.byHand,
      changeFiles: undone.before && ((step) => reverse(place, target, step, restore.params)),
      move: undone.head ? { item: undone.head, before: false } : null,
    };
  }

  const { params } = restore;
  const { files = !params.conversation, conversation = !params.files } = params;
  if (!files && !conversation) throw new PierError("invalid_request", "Rewind the files, the conversation or both.");
  const prompt = await findPrompt(store, session, params.item);
  const target = files ? await since(store, log, prompt) : undefined;
  if (target && target.steps.length === 0 && target.turnsNotCovered > 0) throw noCheckpoint();
  return {
    changeFiles: target && ((step) => reverse(place, target, step, params)),
    // A second click finds the conversation already there.
    move: conversation && head !== prompt.parent ? { item: prompt.id, before: true } : null,
  };
}

async function outcomeIn(place: Place, session: string, id: string): Promise<RestoreOutcome | null> {
  const step = (await readLog(place, session)).steps.find((candidate) => candidate.id === id);
  if (!step || step.kind === "turn") return null;
  const { kind, files, paths, skipped } = step;
  return { kind, files, paths, skipped };
}

async function reverse(place: Place, target: Target, step: NewStep, choices: Choices): Promise<void> {
  const { session, keep = [], force, expect } = choices;
  const whole = await planFor(place, target);
  if (expect !== undefined && expect !== (await digestOf(whole))) {
    throw new PierError("changed", "The files have changed since the preview, so nothing was done. Look again.");
  }
  const plan = keep.length > 0 ? await planFor(place, target, keep) : whole;
  if (!plan) return logWithoutFiles(place, session, step);
  const unsaved = plan.files.filter((file) => file.unsaved && !file.blocked).map(({ path }) => toText(path));
  if (unsaved.length > 0 && !force) throw cannotSave(unsaved);
  await carryOut(place, session, step, plan);
}

async function saveAndDiscard(place: Place, step: NewStep, params: Params<"discard">): Promise<void> {
  const { session, force } = params;
  const files = await planDiscard(new Confine(place.root, place.dataDir), params.paths);
  const paths = [...new Set(files.map(({ path }) => toBytePath(path)))];
  const { checkpoint: before, omitted } = await takeCheckpoint(place, { include: paths });
  const unsaved = [
    ...omitted.filter(([path]) => paths.includes(path)).map(([path]) => toText(path)),
    ...files.filter(hasStagedVersion).map(({ path }) => `the staged version of ${path}`),
  ];
  if (unsaved.length > 0 && !force) throw cannotSave(unsaved);

  await beginStep(place, session, { ...step, before, skipped: [] }, paths);
  await discardFiles(place.root, files).finally(() => endStep(place, session, step.id, paths, []));
}

function logWithoutFiles(place: Place, session: string, step: NewStep): Promise<void> {
  return beginStep(place, session, { ...step, skipped: [] }, []);
}

function cannotSave(names: string[]): PierError {
  const advice = "Nothing was changed. With `force`, they are lost for good.";
  return new PierError("unsaved", `Pier cannot save these before it replaces them: ${someOf(names)}. ${advice}`);
}

function noCheckpoint(): PierError {
  const causes = "None was taken, it has been dropped, or it is on another node.";
  return new PierError("not_found", `There is no checkpoint to rewind the files to. ${causes}`);
}
