/** Keeps one directory's checkpoints within their limits. */

import { rm } from "node:fs/promises";
import { LIMITS } from "../../../protocol/limits.ts";
import { pruneStore } from "../../workspace/checkpoints/prune.ts";
import type { Checkpoint } from "../../workspace/checkpoints/store.ts";
import { isOpen, type Log, logsIn, removeLog, writeLog } from "./log.ts";

export const DAY_MS = 24 * 60 * 60_000;

export interface Retention {
  now: number;
  exists(session: string): Promise<boolean>;
  maxBytes?: number;
}

/** Drops what is old or belongs to a deleted session, and then the oldest of the rest until the store is small enough. */
export async function applyRetention(store: string, retention: Retention): Promise<void> {
  const { now, exists, maxBytes = LIMITS.checkpointStoreBytes } = retention;
  let logs: Log[] = [];
  for (const log of await logsIn(store)) {
    if (await exists(log.session)) logs.push(log);
    else await removeLog(store, log.session);
  }

  logs = await dropUpTo(store, logs, now - LIMITS.checkpointDays * DAY_MS);
  while (logs.length > 0 && (await pruneStore(store, logs.flatMap(checkpointsIn))) > maxBytes) {
    const times = logs.flatMap(droppableTimes).sort((a, b) => a - b);
    const cutoff = times[Math.floor(times.length / 4)];
    if (cutoff === undefined) return;
    logs = await dropUpTo(store, logs, cutoff);
  }
  if (logs.length === 0) await rm(store, { recursive: true, force: true, maxRetries: 3 });
}

/** A session's start is kept for as long as any of its steps is. Resolves with the logs that are left. */
async function dropUpTo(store: string, logs: Log[], cutoff: number): Promise<Log[]> {
  const left: Log[] = [];
  for (const log of logs) {
    const steps = log.steps.filter((step) => step.time > cutoff || isOpen(step));
    if (steps.length === 0 && (log.start?.time ?? cutoff) <= cutoff) {
      await removeLog(store, log.session);
      continue;
    }
    if (steps.length < log.steps.length) await writeLog(store, { ...log, steps });
    left.push({ ...log, steps });
  }
  return left;
}

function droppableTimes({ steps, start }: Log): number[] {
  if (steps.length === 0) return start ? [start.time] : [];
  return steps.filter((step) => !isOpen(step)).map(({ time }) => time);
}

function checkpointsIn({ start, steps }: Log): Checkpoint[] {
  const all = [start?.checkpoint, ...steps.flatMap(({ before, after }) => [before, after])];
  return all.filter((checkpoint) => checkpoint !== undefined);
}
