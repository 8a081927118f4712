/** Rewinds, discards and undoes. Each saves what it replaces as a step of its own, and so can be undone. */

import { hash } from "node:crypto";
import type { Params } from "../../../protocol/commands.ts";
import { PierError } from "../../../protocol/errors.ts";
import type { Restored } from "../../../protocol/workspace/undo.ts";
import { busy } from "../../common/errors.ts";
import { newId } from "../../common/ids.ts";
import type { Chore } from "../../common/work.ts";
import type { Admitted } from "../../session/index.ts";
import type { Command } from "../../store/receipts.ts";
import type { Place } from "../../workspace/checkpoints/store.ts";
import { takeCheckpoint } from "../../workspace/checkpoints/take.ts";
import { Confine } from "../../workspace/confine.ts";
import { toBytePath, toText } from "../../workspace/git/paths.ts";
import { discardFiles, hasStagedVersion, planDiscard } from "../../workspace/review/discard.ts";
import { beginStep, carryOut, endStep, finishInterrupted, type NewStep } from "../checkpoints/journal.ts";
import { type Log, type RestoreStep, readLog } from "../checkpoints/log.ts";
import { restoreNotice } from "../checkpoints/notices.ts";
import { findPrompt } from "../checkpoints/prompts.ts";
import { someOf } from "../wording.ts";
import type { Workflow } from "../workflow.ts";
import { digestOf, openLog, planFor } from "./previews.ts";
import { findRestore, since, type Target } from "./targets.ts";

/** What one command is going to do. */
interface Intent extends Pick<NewStep, "kind" | "byHand"> {
  /** Logs the step and changes the files, while the store is locked. Absent if no file is to change. */
  changeFiles?: ((step: NewStep) => Promise<void>) | undefined;
  move?: Chore | undefined;
}

type Choices = Pick<Params<"undo">, "session" | "keep" | "force" | "expect">;

export function rewind(workflow: Workflow, params: Params<"rewind">, command: Command): Promise<Restored> {
  const { store } = workflow.deps;
  const { session, files = !params.conversation, conversation = !params.files } = params;
  if (!files && !conversation) throw new PierError("invalid_request", "Rewind the files, the conversation or both.");

  return restore(workflow, session, command, async (place, log, head) => {
    const prompt = await findPrompt(store, session, params.item);
    const target = files ? await since(store, log, prompt) : undefined;
    if (target && target.steps.length === 0 && target.turnsNotCovered > 0) throw noCheckpoint();
    return {
      kind: "rewind",
      changeFiles: target && ((step) => reverse(place, target, step, params)),
      // A second click finds the conversation already there.
      move: conversation && head !== prompt.parent ? { ...moveTo(prompt.id), before: true } : undefined,
    };
  });
}

export function undo(workflow: Workflow, params: Params<"undo">, command: Command): Promise<Restored> {
  return restore(workflow, params.session, command, async (place, log) => {
    const undone = findRestore(log, params.id);
    const target = { steps: [undone], turnsNotCovered: 0 };
    return {
      kind: "undo",
      byHand: undone.byHand,
      changeFiles: undone.before && ((step) => reverse(place, target, step, params)),
      move: undone.head ? moveTo(undone.head) : undefined,
    };
  });
}

export function discard(workflow: Workflow, params: Params<"discard">, command: Command): Promise<Restored> {
  return restore(workflow, params.session, command, async (place) => ({
    kind: "discard",
    byHand: true,
    changeFiles: (step) => saveAndDiscard(place, step, params),
  }));
}

/** The step's id comes from the command's key. So a command that is sent again after a crash finds what it has done. */
function restore(
  workflow: Workflow,
  id: string,
  command: Command,
  decide: (place: Place, log: Log, head: string | null) => Promise<Intent>,
): Promise<Restored> {
  const stepId = command.key === undefined ? newId() : hash("sha256", command.key, "base64url").slice(0, 16);
  return workflow.sessions.use(id, async (session) => {
    const run = await session.admitThenStart(command, async (admitted) => {
      const { place, log } = await openLog(workflow, id);
      const intent = await decide(place, log, admitted.state.head);
      const step = await perform(workflow, admitted, place, intent, { id: stepId, by: command.by });
      // A notice would be left behind on the old branch, or would look like a branch of its own.
      if (intent.move) return intent.move;
      const notices = step && step.files > 0 ? [restoreNotice(step)] : [];
      await admitted.append(notices, () => ({ receipt: admitted.receipt() }));
      return undefined;
    });
    const place = workflow.checkpoints.stores.placeOf(await session.checkDirectory());
    const { files = 0, skipped = [] } = (await stepIn(place, id, stepId)) ?? {};
    return { id: stepId, files, skipped, run: run || null, revision: session.revision };
  });
}

async function perform(
  { checkpoints, running, deps }: Workflow,
  admitted: Admitted,
  place: Place,
  { kind, byHand, changeFiles, move }: Intent,
  { id, by }: Pick<NewStep, "id" | "by">,
): Promise<RestoreStep | undefined> {
  // Whatever could refuse the move must do so before any file changes.
  if (admitted.state.run || (move && admitted.state.shells.length > 0)) throw busy();
  if (move) await admitted.loadAgent();

  const step = { id, kind, byHand, by, time: deps.clock.now(), head: move && admitted.state.head };
  const work = (): Promise<void> =>
    checkpoints.stores.locked(place.store, async () => {
      await finishInterrupted(place);
      if (await stepIn(place, admitted.id, id)) return;
      await (changeFiles ? changeFiles(step) : logWithoutFiles(place, admitted.id, step));
    });
  await (changeFiles ? running.exclusively(place.root, work) : work());
  return stepIn(place, admitted.id, id);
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

async function stepIn(place: Place, session: string, id: string): Promise<RestoreStep | undefined> {
  const step = (await readLog(place, session)).steps.find((candidate) => candidate.id === id);
  return step?.kind === "turn" ? undefined : step;
}

function moveTo(item: string): Extract<Chore, { type: "navigate" }> {
  return { type: "navigate", item, tip: false, summarize: false };
}

function cannotSave(names: string[]): PierError {
  const advice = "Nothing was changed. With `force`, they are lost for good.";
  return new PierError("unsaved", `Pier cannot save these before it replaces them: ${someOf(names)}. ${advice}`);
}

function noCheckpoint(): PierError {
  const causes = "None was taken, it has been dropped, or it is on another node.";
  return new PierError("not_found", `There is no checkpoint to rewind the files to. ${causes}`);
}
