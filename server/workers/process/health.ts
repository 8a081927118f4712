/** Measures, for each of the server's pings, how busy the worker is and whether its file work is stuck. */

import { stat } from "node:fs/promises";
import { performance } from "node:perf_hooks";
import { setTimeout as delay } from "node:timers/promises";
import { WORKER_TIMING } from "../timing.ts";

/** The share of its time above which a worker counts as busy. */
const BUSY_LOAD = 0.9;

/** How long `fileWorkDone` waits for work that may be stuck. */
const FILE_WORK_MS = 500;

export class Health {
  private since = performance.eventLoopUtilization();
  private lastLoad = 0;
  /** From when some request to the file system has been under way at every ping. */
  private busySince: number | undefined;

  /** This needs one of libuv's threads, so a worker whose threads are all stuck does not answer. */
  async measure(): Promise<{ load: number; stuckIo: boolean }> {
    const waiting = hasFileWork();
    await stat(process.execPath).catch(() => {});

    const now = performance.now();
    const { utilization: load } = performance.eventLoopUtilization(this.since);
    this.since = performance.eventLoopUtilization();
    // A busy worker may have some request under way at any moment. One that is stuck leaves the thread with little to do.
    this.busySince = waiting && load < BUSY_LOAD ? (this.busySince ?? now) : undefined;
    // Only load that lasts for two pings counts. Otherwise a moment's work would send sessions to another worker.
    const lasting = Math.min(this.lastLoad, load || 0);
    this.lastLoad = load || 0;
    return { load: lasting, stuckIo: now - (this.busySince ?? now) >= WORKER_TIMING.stalledMs };
  }
}

export async function fileWorkDone(): Promise<void> {
  const deadline = performance.now() + FILE_WORK_MS;
  while (hasFileWork() && performance.now() < deadline) await delay(1);
}

function hasFileWork(): boolean {
  return process.getActiveResourcesInfo().some((kind) => kind.startsWith("FSReq"));
}
