/** Decides where each agent and each job runs, and so keeps extensions apart from unrelated sessions and from the server. */

import type { Diagnosis } from "../../protocol/commands.ts";
import { messageOf, PierError } from "../../protocol/errors.ts";
import { type Clock, settlesWithin } from "../common/clock.ts";
import type { Log } from "../common/log.ts";
import {
  AgentFailure,
  type AgentPurpose,
  type Agents,
  type Connect,
  type JobPurpose,
  type PortListener,
} from "../common/port/port.ts";
import type { Project } from "../common/port/project.ts";
import { type AgentCount, heapFlags } from "./heap-flags.ts";
import { JobWorkers } from "./job-workers.ts";
import type { Needs, WorkerSettings } from "./messages.ts";
import { PendingPort } from "./pending-port.ts";
import { defaultMaxWorkers, Processes, retire } from "./processes.ts";
import { SharedWorkers } from "./shared-workers.ts";
import { type EarlyWorker, spawnWorker } from "./spawn.ts";
import { type OpenPort, type WorkerEvents, WorkerProcess } from "./worker.ts";

/** How long a shared worker may take to say what a project needs. After that, the project is taken to have extensions. */
const INSPECT_MS = 2000;

const UNKNOWN_NEEDS: Needs = { extensions: [], version: "", ownSettings: true };

export interface PoolOptions extends WorkerSettings {
  maxWorkers: number | undefined;
  earlyWorker?: EarlyWorker | undefined;
  clock: Clock;
  log: Log;
  /** Chat agents run in the server's process, since their tools do. It is called when the first one is needed. */
  chatAgents(): Promise<Agents>;
}

export class WorkerPool implements Agents {
  failures = 0;
  private readonly processes: Processes;
  private readonly shared: SharedWorkers;
  readonly settings: WorkerSettings;
  private readonly jobs: JobWorkers;
  private lastFailure: { time: number; message: string } | null = null;
  private chat: Promise<Agents> | undefined;

  constructor(private readonly options: PoolOptions) {
    const { maxWorkers = defaultMaxWorkers(), earlyWorker, clock, log, chatAgents, ...settings } = options;
    const events: WorkerEvents = {
      checked: (worker) => this.check(worker),
      extensionsLoaded: (worker, affectModels) => this.jobs.extensionsLoaded(worker, affectModels),
      exited: (worker, failure) => this.exited(worker, failure),
    };
    this.settings = settings;
    const start = (agents?: AgentCount): WorkerProcess =>
      new WorkerProcess(earlyWorker?.take() ?? spawnWorker(heapFlags(agents)), clock, log, events);
    this.processes = new Processes(maxWorkers, clock, start);
    this.shared = new SharedWorkers(this.processes, settings, log);
    this.jobs = new JobWorkers(this.processes, this.shared, settings);
    // This starts the first shared worker and, if the user has extensions, a spare.
    this.needsOf(undefined).catch(() => {});
  }

  /** How many workers there are of each kind. */
  get counts(): Record<WorkerProcess["role"], number> {
    const counts = { shared: 0, own: 0, job: 0, spare: 0 };
    for (const { role } of this.processes.all) counts[role]++;
    return counts;
  }

  status(): NonNullable<Diagnosis["workers"]> {
    const { all, limit, waiting } = this.processes;
    return { running: all.size, limit, waiting, lastFailure: this.lastFailure };
  }

  readonly connect: Connect = (purpose, listener) => {
    const pending = new PendingPort();
    const placing =
      purpose.type === "agent"
        ? this.placeAgent(purpose, listener, pending)
        : this.placeJob(purpose, listener, pending);
    placing.catch((error: unknown) => {
      if (!pending.closed)
        listener.lost(error instanceof PierError ? error : new AgentFailure(messageOf(error), { cause: error }));
    });
    return pending;
  };

  /** Loads pi into the server now, so that the first chat message does not hold up everything else. */
  chatAgents(): Promise<Agents> {
    this.chat ??= this.options.chatAgents();
    return this.chat;
  }

  async close(): Promise<void> {
    await Promise.allSettled([this.processes.close(), this.chat?.then((agents) => agents.close())]);
  }

  private async placeAgent(purpose: AgentPurpose, listener: PortListener, pending: PendingPort): Promise<void> {
    const { chat, madeBy, project, control } = purpose;
    if (chat) {
      const agents = await this.chatAgents();
      return pending.connect(() => agents.connect(purpose, listener));
    }
    const maker = madeBy === undefined ? undefined : this.workerOf(madeBy);
    if (maker) return pending.connect(() => maker.connect(purpose, listener));

    const needs = await this.needsOf(project);
    if (pending.closed) return;
    if (needs.extensions.length === 0 && !needs.ownSettings && !purpose.ownWorker) {
      pending.connect(() => this.shared.choose().connect(purpose, listener));
      this.shared.growIfCrowded();
      return;
    }
    await new Promise<void>((resolve, fail) => {
      const give = (worker: WorkerProcess): void => {
        worker.assign({ role: "own", project }, this.settings, needs);
        pending.connect(() => worker.connect(purpose, listener));
        resolve();
      };
      pending.withdraw = this.processes.request({ control, give, fail });
    });
  }

  private async placeJob(purpose: JobPurpose, listener: PortListener, pending: PendingPort): Promise<void> {
    const { extensions } = purpose;
    const needs = extensions && (await this.needsOf(extensions.project));
    if (extensions && needs && (needs === UNKNOWN_NEEDS || needs.extensions.length > 0)) {
      await this.jobs.place({ ...purpose, extensions }, needs, listener, pending);
    } else {
      pending.connect(() => this.shared.choose().connect(purpose, listener));
    }
  }

  /** A shared worker finds this out, since it takes pi to read the user's set-up. */
  private async needsOf(project: Project | undefined): Promise<Needs> {
    const worker = this.shared.choose();
    await worker.ready.promise;
    const answer = worker.inspect(project);
    const needs = (await settlesWithin(this.options.clock, INSPECT_MS, answer)) ? await answer : null;
    if (needs?.extensions.length) this.processes.keepSpare();
    return needs ?? UNKNOWN_NEEDS;
  }

  private workerOf(session: string): WorkerProcess | undefined {
    const isItsAgent = ({ purpose, closedAt }: OpenPort): boolean =>
      purpose.type === "agent" && purpose.session === session && closedAt === undefined;
    return [...this.processes.all].find(({ ports }) => [...ports.values()].some(isItsAgent));
  }

  private check(worker: WorkerProcess): void {
    if (worker.role === "shared") this.shared.check(worker);
    // The timers and processes of an agent that has closed go on until its worker ends, so the other agents must leave.
    else if (worker.role !== "spare" && worker.firstPortClosed) retire(worker);
  }

  private exited(worker: WorkerProcess, failure: string | undefined): void {
    if (failure !== undefined) {
      this.failures++;
      this.lastFailure = { time: this.options.clock.now(), message: failure };
      this.options.log.error({ role: worker.role, failure }, "a worker has failed");
    }
    this.shared.exited(worker, failure !== undefined);
    this.processes.remove(worker);
  }
}
