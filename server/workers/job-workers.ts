/** The workers that load the user's extensions for one job, and then end with all their children. */

import pLimit, { type LimitFunction } from "p-limit";
import type { JobPurpose, PortListener } from "../common/port/port.ts";
import type { Needs, WorkerSettings } from "./messages.ts";
import type { PendingPort } from "./pending-port.ts";
import type { Processes } from "./processes.ts";
import type { SharedWorkers } from "./shared-workers.ts";
import type { WorkerProcess } from "./worker.ts";

/** How long extensions that brought no models are trusted to bring none, unless one of them is edited. */
const NO_MODELS_MS = 5 * 60_000;
/** How long extensions that hung or exited as they loaded are left out, so that not every page load waits for them. */
const BROKEN_MS = 60_000;
/** How many jobs may load extensions at once. Calls to models are counted apart, since they last much longer. */
const AT_ONCE = 4;

export class JobWorkers {
  private readonly shortJobs = pLimit(AT_ONCE);
  private readonly modelCalls = pLimit(AT_ONCE);
  /** By a project's `version`. Each project runs one short job at a time, so one that hangs cannot hold up the rest. */
  private readonly turns = new Map<string, LimitFunction>();
  /** By a project's `version`, until when a job that wants only models can do without its extensions. */
  private readonly skipUntil = new Map<string, number>();
  private readonly loaded = new WeakSet<WorkerProcess>();

  constructor(
    private readonly processes: Processes,
    private readonly shared: SharedWorkers,
    private readonly settings: WorkerSettings,
  ) {}

  /** Resolves when the job's worker has ended. */
  place(purpose: Required<JobPurpose>, needs: Needs, listener: PortListener, pending: PendingPort): Promise<void> {
    const { project, use } = purpose.extensions;
    const runInWorker = async (): Promise<void> => {
      if (pending.closed) return;
      const worker = this.processes.take();
      worker.assign({ role: "job", project }, this.settings, needs);
      pending.connect(() => worker.connect(purpose, listener));
      await worker.exited.promise;
      if (use === "models" && !this.loaded.has(worker)) this.skip(needs, BROKEN_MS);
    };
    if (use === "modelCall") return this.modelCalls(runInWorker);
    // The server runs one sign-in at a time. It lasts minutes, so no other job may have to wait for it.
    if (use === "signIn") return runInWorker();

    return this.inTurn(needs.version, async () => {
      const skipped = use === "models" && performance.now() < (this.skipUntil.get(needs.version) ?? 0);
      if (skipped) pending.connect(() => this.shared.choose().connect(purpose, listener));
      else await this.shortJobs(runInWorker);
    });
  }

  /** Called whenever any worker has loaded the user's extensions. */
  extensionsLoaded(worker: WorkerProcess, affectModels: boolean): void {
    this.loaded.add(worker);
    if (worker.needs) this.skip(worker.needs, affectModels ? 0 : NO_MODELS_MS);
  }

  private skip({ version }: Needs, ms: number): void {
    const now = performance.now();
    for (const [other, until] of this.skipUntil) if (until < now) this.skipUntil.delete(other);
    if (version) this.skipUntil.set(version, now + ms);
  }

  private async inTurn(version: string, job: () => Promise<void>): Promise<void> {
    const turns = this.turns.get(version) ?? pLimit(1);
    this.turns.set(version, turns);
    await turns(job).finally(() => {
      if (turns.activeCount + turns.pendingCount === 0) this.turns.delete(version);
    });
  }
}
