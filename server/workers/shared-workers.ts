/**
 * The workers that sessions share when they load none of the user's extensions.
 *
 * There is one to begin with, and up to one for each core under load. One that has stuck work is retired: it takes no
 * new sessions, and ends when those that it has are idle.
 */

import { availableParallelism } from "node:os";
import type { Log } from "../common/log.ts";
import type { WorkerSettings } from "./messages.ts";
import { type Processes, retire } from "./processes.ts";
import { WORKER_TIMING } from "./timing.ts";
import type { OpenPort, WorkerProcess } from "./worker.ts";

/** The share of its time above which a worker's thread counts as loaded. */
const LOADED = 0.7;

export class SharedWorkers {
  private readonly active = new Set<WorkerProcess>();
  /** The age of each worker when it last had a port open. */
  private readonly usedAt = new WeakMap<WorkerProcess, number>();
  /** The age of each worker when it was last not crowded. */
  private readonly uncrowdedAt = new WeakMap<WorkerProcess, number>();
  /** The ports whose agents are to move to workers of their own, once they are idle. */
  private readonly leaving = new WeakSet<OpenPort>();

  constructor(
    private readonly processes: Processes,
    private readonly options: WorkerSettings,
    private readonly log: Log,
  ) {}

  /** The worker for a new port. Starts one, whatever the limit, only if there is none. */
  choose(): WorkerProcess {
    const cost = (worker: WorkerProcess): number => {
      if (!worker.isReady) return 2;
      if (!worker.responsive) return 3;
      // Among workers that are not loaded the oldest wins, so that the others can empty and end.
      return worker.load > LOADED ? worker.load : 0;
    };
    const [best] = [...this.active].sort((a, b) => cost(a) - cost(b));
    if (!best) return this.add();
    return best.isReady && !best.responsive && this.canGrow ? this.add() : best;
  }

  /** Called at each ping of a shared worker. */
  check(worker: WorkerProcess): void {
    if (this.active.has(worker)) this.checkActive(worker);
    if (!this.active.has(worker)) retire(worker);
  }

  exited(worker: WorkerProcess, failed: boolean): void {
    if (this.active.delete(worker) && failed) isolateSuspects(worker);
  }

  private checkActive(worker: WorkerProcess): void {
    const { stalledMs, emptyMs, pingMs } = WORKER_TIMING;
    if (worker.ports.size > 0) this.usedAt.set(worker, worker.age);
    if (!isCrowded(worker)) this.uncrowdedAt.set(worker, worker.age);
    const neverClosed = [...worker.ports.values()].filter(
      ({ closedAt = worker.age }) => worker.age - closedAt > stalledMs,
    );
    if ((worker.isReady && worker.silentMs > stalledMs) || worker.stuckIo || neverClosed.length > 0) {
      this.log.warn({}, "a shared worker has stuck work, so it is being replaced");
      this.active.delete(worker);
      isolateSuspects(worker, neverClosed);
      return;
    }

    this.moveOutSlowTool(worker);

    const [first] = this.active;
    const unusedMs = worker.age - (this.usedAt.get(worker) ?? 0);
    if (worker !== first && worker.isReady && unusedMs > (this.processes.waiting > 0 ? pingMs : emptyMs)) {
      this.active.delete(worker);
    }
  }

  /** A tool that blocks the thread for a moment, as an edit of a huge file does, would hold up its neighbours again. */
  private moveOutSlowTool(worker: WorkerProcess): void {
    const ports = [...worker.ports.values()];
    const [suspect, another] = ports.filter(({ activity }) => activity.inTool);
    if (worker.silentMs > WORKER_TIMING.slowToolMs && suspect && !another) this.leaving.add(suspect);

    for (const { purpose, closedAt } of ports.filter((port) => this.leaving.has(port))) {
      if (purpose.type !== "agent" || closedAt !== undefined || !worker.responsive) continue;
      purpose.control.needsOwnWorker();
      void purpose.control.unloadIfIdle();
    }
  }

  /** Starts another worker if all of them have been crowded for a while. It is used once it is ready. */
  growIfCrowded(): void {
    const needsHelp = (worker: WorkerProcess): boolean =>
      worker.age - (this.uncrowdedAt.get(worker) ?? worker.age) >= WORKER_TIMING.crowdedMs;
    if (this.active.size > 0 && [...this.active].every(needsHelp) && this.canGrow) this.add();
  }

  private get canGrow(): boolean {
    return this.processes.hasRoom && this.active.size < Math.max(2, availableParallelism());
  }

  private add(): WorkerProcess {
    const worker = this.processes.take("many");
    worker.assign({ role: "shared" }, this.options);
    this.usedAt.set(worker, worker.age);
    this.active.add(worker);
    return worker;
  }
}

/** A loaded worker with fewer than two runs is not crowded. Its load is one run's, or a job's that will soon end. */
function isCrowded({ isReady, load, ports }: WorkerProcess): boolean {
  const running = [...ports.values()].filter(({ activity }) => activity.running);
  return isReady && load > LOADED && running.length > 1;
}

/**
 * Gives workers of their own to the sessions that may have stalled or killed a shared one. Those are the sessions that
 * were inside a tool, or else those whose agents would not close, or else the only one that was running.
 */
function isolateSuspects({ ports }: WorkerProcess, neverClosed: OpenPort[] = []): void {
  const all = [...ports.values()];
  const running = all.filter(({ activity }) => activity.running);
  const candidates = [all.filter(({ activity }) => activity.inTool), neverClosed, running.length === 1 ? running : []];
  for (const { purpose } of candidates.find((suspects) => suspects.length > 0) ?? []) {
    if (purpose.type === "agent") purpose.control.needsOwnWorker();
  }
}
