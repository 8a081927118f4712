/**
 * Restores files so that a crash at any point loses nothing. The step, with the checkpoint of what it replaces, and the
 * plan are both written down before any file is touched. Call these functions only while the store is locked.
 */

import { open, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { hasChangedSince, type Plan, type PlannedFile, planRestore } from "../../workspace/checkpoints/plan.ts";
import { type Failure, restoreFiles } from "../../workspace/checkpoints/restore.ts";
import { differencesIn } from "../../workspace/checkpoints/spans.ts";
import type { Place } from "../../workspace/checkpoints/store.ts";
import { takeCheckpoint } from "../../workspace/checkpoints/take.ts";
import { statsOf } from "../../workspace/disk.ts";
import { toText } from "../../workspace/git/paths.ts";
import { NAMED } from "../wording.ts";
import { changeLog, closeAbandoned, type RestoreStep, readLog } from "./log.ts";

const JOURNAL = "restoring.jsonl";
/** The journal has its step on the first line, and this many files on each further line. */
const FILES_PER_LINE = 1000;
/** A step with more paths than this does not list them, to keep the log small. */
const NAMED_PATHS = 500;

/** The failures that an answer lists. */
const LISTED = 100;

interface Journal {
  session: string;
  step: string;
  files: PlannedFile[];
}

export type NewStep = Pick<RestoreStep, "id" | "kind" | "time" | "by" | "head" | "byHand">;

export async function carryOut(place: Place, session: string, fields: NewStep, plan: Plan): Promise<void> {
  const files = plan.files.filter(({ blocked }) => !blocked);
  const blocked = plan.files.filter((file) => file.blocked);
  const skipped = blocked.map(({ path }) => ({ path: toText(path), reason: "something else is in the way" }));
  const paths = files.map(({ path }) => path);
  await beginStep(place, session, { ...fields, before: plan.saved, skipped }, paths);
  await writeJournal(join(place.store, JOURNAL), { session, step: fields.id, files });
  try {
    await endStep(place, session, fields.id, paths, await restoreFiles(place, files));
  } finally {
    await rm(join(place.store, JOURNAL));
  }
}

/** Finishes a restore that a crash cut short, except for files that have changed since. Resolves with its session. */
export async function finishInterrupted(place: Place): Promise<string | undefined> {
  const journal = await readJournal(join(place.store, JOURNAL));
  if (!journal) return undefined;
  const { session, step, files } = journal;
  const reversals = files.map((file) => ({ ...file, expected: file.current, changedBetween: false }));
  const plan = await planRestore(place, reversals);
  const left = plan.files.filter((file) => !file.blocked && !hasChangedSince(file));
  const paths = files.map(({ path }) => path);
  await endStep(place, session, step, paths, await restoreFiles(place, left), true);
  await rm(join(place.store, JOURNAL));
  return session;
}

export function beginStep(
  place: Place,
  session: string,
  fields: NewStep & Pick<RestoreStep, "before" | "skipped">,
  paths: string[],
): Promise<void> {
  const skipped = fields.skipped.slice(0, LISTED);
  const only = paths.length <= NAMED_PATHS ? paths : undefined;
  const step = { ...fields, skipped, only, files: paths.length, paths: paths.slice(0, NAMED).map(toText) };
  return changeLog(place, session, (log) => {
    if (step.before) closeAbandoned(log, step.before);
    log.steps.push(step);
  });
}

/** @param uncertain Others may have changed the directory since the step began. */
export async function endStep(
  place: Place,
  session: string,
  id: string,
  paths: string[],
  failures: Failure[],
  uncertain = false,
): Promise<void> {
  const { checkpoint: after } = await takeCheckpoint(place, { include: paths });
  const before = (await readLog(place, session)).steps.find((step) => step.id === id)?.before;
  const wanted = new Set(paths);
  const differences = before ? await differencesIn(place.store, { before, after }) : [];
  const changed = differences.filter(({ path }) => wanted.has(path));
  const outcome = {
    after,
    uncertain,
    files: changed.length,
    paths: changed.slice(0, NAMED).map(({ path }) => toText(path)),
  };
  await changeLog(place, session, (log) => {
    const step = log.steps.find((candidate) => candidate.id === id);
    if (step && step.kind !== "turn")
      Object.assign(step, outcome, { skipped: [...step.skipped, ...failures].slice(0, LISTED) });
  });
}

async function writeJournal(file: string, { files, ...heading }: Journal): Promise<void> {
  function* lines(): Iterable<string> {
    yield `${JSON.stringify(heading)}\n`;
    for (let at = 0; at < files.length; at += FILES_PER_LINE)
      yield `${JSON.stringify(files.slice(at, at + FILES_PER_LINE))}\n`;
  }
  await writeFile(`${file}.new`, lines(), { mode: 0o600, flush: true });
  await rename(`${file}.new`, file);
}

async function readJournal(file: string): Promise<Journal | undefined> {
  if (!(await statsOf(file))) return undefined;
  let journal: Journal | undefined;
  for await (const line of (await open(file)).readLines()) {
    if (journal) journal.files.push(...(JSON.parse(line) as PlannedFile[]));
    else journal = { ...(JSON.parse(line) as Omit<Journal, "files">), files: [] };
  }
  return journal;
}
