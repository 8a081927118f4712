/**
 * One session's checkpoints in one directory. The log is a file beside the checkpoints and not a row in the database,
 * so that it is on the node that has them, and goes when they do.
 */

import { hash } from "node:crypto";
import { mkdir, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Restore, Restored } from "../../../protocol/workspace/undo.ts";
import type { Span } from "../../workspace/checkpoints/spans.ts";
import type { Checkpoint, Place } from "../../workspace/checkpoints/store.ts";
import { readJson, writeJson } from "../../workspace/disk.ts";

interface Common {
  id: string;
  time: number;
  /** Absent from a restore that touched no file. */
  before?: Checkpoint | undefined;
  /** Absent while the step is under way. */
  after?: Checkpoint | undefined;
  uncertain?: boolean | undefined;
}

/** The work on one prompt, from its first tool call until the next prompt's or the end of the run. */
export interface Turn extends Common {
  kind: "turn";
  /** The id of the prompt's item. */
  prompt: string | undefined;
  /** The repository's last commit when the turn began. */
  commit: string | null;
}

export interface RestoreStep extends Common, Omit<Restore, "conversation"> {
  /** Where the conversation was, if the restore moved it. */
  head?: string | null | undefined;
  /** The files were chosen by a person, so a rewind treats them as that person's changes and not as the session's. */
  byHand?: boolean | undefined;
  only?: Span["only"];
  skipped: Restored["skipped"];
}

export type Step = Turn | RestoreStep;

export interface Log {
  session: string;
  root: string;
  /** The directory before the session first changed it. Null if that is not known. */
  start?: { checkpoint: Checkpoint; time: number } | null;
  /** The oldest first. */
  steps: Step[];
  /** What the session has been told is not covered. */
  reportedOmissions?: string[];
}

export async function readLog({ store, root }: Place, session: string): Promise<Log> {
  return (await readJson<Log>(fileOf(store, session))) ?? { session, root, steps: [] };
}

/** Call it only while the store is locked. */
export async function changeLog(place: Place, session: string, change: (log: Log) => void): Promise<void> {
  const log = await readLog(place, session);
  change(log);
  await writeLog(place.store, log);
}

export async function writeLog(store: string, log: Log): Promise<void> {
  await mkdir(join(store, "sessions"), { recursive: true, mode: 0o700 });
  await writeJson(fileOf(store, log.session), { ...log, steps: log.steps.slice(-LIMITS.checkpointSteps) });
}

export function removeLog(store: string, session: string): Promise<void> {
  return rm(fileOf(store, session), { force: true });
}

export async function logsIn(store: string): Promise<Log[]> {
  const logs: Log[] = [];
  for (const name of await readdir(join(store, "sessions")).catch(() => [])) {
    const log = name.endsWith(".json") && (await readJson<Log>(join(store, "sessions", name)));
    if (log) logs.push(log);
  }
  return logs;
}

export function isSpan<Some extends Step>(step: Some): step is Some & Span {
  return step.before !== undefined && step.after !== undefined;
}

export function isOpen({ before, after }: Step): boolean {
  return before !== undefined && after === undefined;
}

/** Ends the steps that a crash or a failure left open. Whatever has changed since is counted as theirs, in doubt. */
export function closeAbandoned(log: Log, now: Checkpoint): void {
  for (const step of log.steps.filter(isOpen)) Object.assign(step, { after: now, uncertain: true });
}

function fileOf(store: string, session: string): string {
  return join(store, "sessions", `${hash("sha256", session).slice(0, 32)}.json`);
}
