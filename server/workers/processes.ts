/** Keeps the number of workers within the limit, and keeps a spare one ready. */

import { totalmem } from "node:os";
import { setTimeout as delay } from "node:timers/promises";
import { type Cancel, type Clock, settlesWithin } from "../common/clock.ts";
import { shuttingDown } from "../common/errors.ts";
import type { AgentControl } from "../common/port/port.ts";
import type { AgentCount } from "./heap-flags.ts";
import type { WorkerProcess } from "./worker.ts";

/** What is allowed for one worker with some extensions and a session of ordinary size. */
const WORKER_BYTES = 256 * 2 ** 20;
const MOST_BY_DEFAULT = 64;
/** How often a session that waits for a worker looks for an agent that has become idle. */
const RECHECK_MS = 100;
/** How long one agent is given to unload, before the next is asked. */
const UNLOAD_MS = 2000;

/** As many as fit in half of the machine's memory, or of its container's. */
export function defaultMaxWorkers(memory = Math.min(totalmem(), process.constrainedMemory() || totalmem())): number {
  return Math.max(2, Math.min(Math.floor(memory / 2 / WORKER_BYTES), MOST_BY_DEFAULT));
}

interface Request {
  control: AgentControl;
  give(worker: WorkerProcess): void;
  /** The worker's process could not be started. */
  fail(error: unknown): void;
}

interface Waiter extends Request {
  /** The session has been told that it waits. */
  waiting: boolean;
}

export class Processes {
  readonly all = new Set<WorkerProcess>();
  private readonly waiters = new Set<Waiter>();
  private wantsSpare = false;
  private makingRoom = false;
  private closed = false;

  constructor(
    readonly limit: number,
    private readonly clock: Clock,
    private readonly start: (agents?: AgentCount) => WorkerProcess,
  ) {}

  get waiting(): number {
    return [...this.waiters].filter(({ waiting }) => waiting).length;
  }

  /** Whether `take` would stay within the limit. */
  get hasRoom(): boolean {
    return this.spare !== undefined || this.counted < this.limit;
  }

  /** Gives the spare worker or a new one, even at the limit. The caller must assign it a role in the same step. */
  take(agents?: AgentCount): WorkerProcess {
    if (this.closed) throw shuttingDown();
    const worker = this.spare ?? this.add(agents);
    queueMicrotask(() => this.topUp());
    return worker;
  }

  /** Calls `give` with a worker once there is room, in the order of the calls. The function that it returns withdraws. */
  request(request: Request): Cancel {
    const waiter = { ...request, waiting: false };
    this.waiters.add(waiter);
    void this.makeRoom();
    return () => this.waiters.delete(waiter);
  }

  /** From now on a worker with pi already loaded is kept ready, whenever the limit allows. */
  keepSpare(): void {
    this.wantsSpare = true;
    this.topUp();
  }

  remove(worker: WorkerProcess): void {
    this.all.delete(worker);
    // A spare that failed would only fail again. The next worker that is taken brings a new one.
    if (worker.role !== "spare" && worker.isReady) this.topUp();
  }

  async close(): Promise<void> {
    this.closed = true;
    this.waiters.clear();
    await Promise.all([...this.all].map((worker) => worker.end()));
  }

  private get spare(): WorkerProcess | undefined {
    return [...this.all].find(({ role, ending }) => role === "spare" && !ending);
  }

  /** Jobs are not counted. They are short, and making a session must work while every worker is busy. */
  private get counted(): number {
    return [...this.all].filter(({ role }) => role !== "job").length;
  }

  private add(agents?: AgentCount): WorkerProcess {
    const worker = this.start(agents);
    this.all.add(worker);
    return worker;
  }

  private topUp(): void {
    try {
      if (this.wantsSpare && !this.closed && !this.spare && this.counted < this.limit) this.add();
    } catch {
      // A spare is not needed. The next session that needs a worker reports why none can be started.
    }
  }

  private serve(waiter: Waiter): void {
    this.waiters.delete(waiter);
    if (waiter.waiting) waiter.control.setWaiting(false);
    try {
      waiter.give(this.take());
    } catch (error) {
      waiter.fail(error);
    }
  }

  private async makeRoom(): Promise<void> {
    if (this.makingRoom) return;
    this.makingRoom = true;
    for (let [first] = this.waiters; first; [first] = this.waiters) {
      if (this.hasRoom) {
        this.serve(first);
        continue;
      }
      const freeing = (await this.freeOne()) ? 1 : 0;
      for (const waiter of [...this.waiters].slice(freeing).filter(({ waiting }) => !waiting)) {
        waiter.waiting = true;
        waiter.control.setWaiting(true);
      }
      const exits = [...this.all].filter(({ ending }) => ending).map(({ exited }) => exited.promise);
      if (!this.hasRoom) await Promise.race([delay(RECHECK_MS), ...exits]);
    }
    this.makingRoom = false;
  }

  /** Ends the worker whose agents have been idle the longest. Says whether room is on its way. */
  private async freeOne(): Promise<boolean> {
    const isLeaving = (worker: WorkerProcess): boolean => worker.ending && worker.role !== "job";
    for (const { controls } of this.idleWorkers()) {
      if (this.hasRoom || [...this.all].some(isLeaving)) return true;
      await settlesWithin(this.clock, UNLOAD_MS, Promise.all(controls.map((control) => control.unloadIfIdle())));
    }
    return this.hasRoom || [...this.all].some(isLeaving);
  }

  /** The longest idle comes first. The first shared worker is always needed, and is left out. */
  private idleWorkers(): { controls: AgentControl[]; since: number }[] {
    const all = [...this.all];
    const firstShared = all.find(({ role, ending }) => role === "shared" && !ending);
    const candidates = all.filter((worker) => worker !== firstShared && worker.responsive && !worker.ending);
    return candidates
      .map(controlsOf)
      .filter((controls) => controls.length > 0)
      .map((controls) => ({ controls, since: Math.max(...controls.map((one) => one.idleSince() ?? Number.NaN)) }))
      .filter(({ since }) => !Number.isNaN(since))
      .sort((a, b) => a.since - b.since);
  }
}

/** Unloads a worker's idle agents, and ends it once it has none. Call it again until the worker has ended. */
export function retire(worker: WorkerProcess): void {
  if (worker.ending) return;
  if (worker.responsive) for (const control of controlsOf(worker)) void control.unloadIfIdle();
  if ([...worker.ports.values()].every(({ closedAt }) => closedAt !== undefined)) void worker.end();
}

/** The controls of the agents that are open in a worker. */
function controlsOf({ ports }: WorkerProcess): AgentControl[] {
  return [...ports.values()].flatMap(({ purpose, closedAt }) =>
    purpose.type === "agent" && closedAt === undefined ? purpose.control : [],
  );
}
