/**
 * Runs a session's prompts, one run at a time.
 *
 * A run starts when its record is stored, and the transaction that ends a run also stores the next run's record. So the
 * store always says whether the session is running. A stored record that no process is running needs recovery.
 */

import { commandIn } from "../../../local/prompts.ts";
import { messageOf, PierError } from "../../../protocol/errors.ts";
import type { Actor } from "../../../protocol/people.ts";
import type { PromptMode } from "../../../protocol/snapshot.ts";
import { settlesWithin, untilAborted } from "../../common/clock.ts";
import { shuttingDown } from "../../common/errors.ts";
import { AgentFailure } from "../../common/port/port.ts";
import type { ForkPoint } from "../../common/port/to-agent.ts";
import type { Change, Prompt, Run } from "../../common/state.ts";
import type { Work } from "../../common/work.ts";
import type { Deps } from "../deps.ts";
import type { SessionDirectory } from "../directory.ts";
import type { LiveState } from "../live/live-state.ts";
import { agentFailedNotice } from "../notices.ts";
import type { StoredState } from "../stored-state.ts";
import { AgentHandle, type AgentListener } from "./agent-handle.ts";
import { askAgreement, needsAgreement } from "./extension-errors.ts";
import { Recoverer } from "./recoverer.ts";
import { Scheduler } from "./scheduler.ts";
import { type RunState, runStateOf } from "./states.ts";
import { changeAfter, closingNotices, newRun } from "./transitions.ts";

/** How long a stopped run may take to end before its agent is abandoned. A tool can ignore the signal. */
const STOP_MS = 5000;

interface ActiveRun extends Run {
  stop: AbortController;
  ended: PromiseWithResolvers<void>;
  /** The queued prompts that the agent has been given. */
  handed: Set<string>;
  /** Who sent the run's prompt, and in which mode. */
  by: Actor | undefined;
  mode: PromptMode | undefined;
  /** Set if the run was stopped because the session's directory has gone. */
  directoryProblem?: string;
  /** The newest user item that this run has stored. */
  promptItem?: string | undefined;
}

export interface RunnerListener {
  changed(): void;
  createSession(point: ForkPoint | undefined): Promise<string>;
  idleSince(): number | undefined;
  unloadIfIdle(): Promise<void>;
}

export class Runner implements AgentListener {
  /** The loaded agent. */
  handle: AgentHandle | undefined;
  readonly recoverer: Recoverer;
  private active: ActiveRun | undefined;
  /** Resolves when an abandoned agent has closed. The next agent is not loaded until then. */
  private leaving: Promise<void> | undefined;
  /** No more runs may start. */
  private closing = false;

  constructor(
    private readonly deps: Deps,
    private readonly stored: StoredState,
    private readonly live: LiveState,
    private readonly directory: SessionDirectory,
    private readonly listener: RunnerListener,
    aliveAt: number,
  ) {
    const runner = {
      isInterrupted: () => this.state === "interrupted",
      isAgentLoaded: () => this.handle !== undefined,
      changed: () => listener.changed(),
    };
    this.recoverer = new Recoverer(deps, stored, runner, aliveAt);
  }

  get run(): string | null {
    return this.active?.id ?? null;
  }

  /** The only source of truth for whether the session is running. */
  get state(): RunState {
    return runStateOf(this.stored.state, {
      running: this.active !== undefined,
      agentLoaded: this.handle !== undefined,
    });
  }

  isHanded(prompt: string): boolean {
    return this.active?.handed.has(prompt) ?? false;
  }

  /**
   * Begins to load the agent, unless there is one. Only an admitted command calls this, so calls never overlap.
   * The handle can be given work at once, which the agent does when it has opened.
   */
  async startAgent(interrupted: AbortSignal, madeBy?: string): Promise<AgentHandle> {
    this.stored.assertNotHeld();
    await (this.active ? this.directory.check() : this.directory.checkAndRemember());
    if (this.handle) return this.handle;
    await Promise.all([this.leaving, this.directory.refreshTrust()]);
    await this.recover();
    interrupted.throwIfAborted();
    this.handle = new AgentHandle(this.deps, this.stored, this.live, this, madeBy);
    return this.handle;
  }

  async unloadAgent(): Promise<void> {
    await this.handle?.close();
    this.handle = undefined;
    // An extension can start a run at any moment, even while its agent is being unloaded.
    if (this.active) this.endActive();
    this.recoverer.recoverSoon();
  }

  idleSince(): number | undefined {
    return this.listener.idleSince();
  }

  unloadIfIdle(): Promise<void> {
    return this.listener.unloadIfIdle();
  }

  get scheduler(): Scheduler {
    return new Scheduler(this.stored, this.closing);
  }

  /** Starts or ends the active run to match the stored record. Called synchronously when a change has been stored. */
  committed(change: Change): void {
    this.handle?.committed(change);
    const prompt = change.entries?.findLast(({ item }) => item?.kind === "user");
    if (this.active && prompt && !change.state?.otherBranch) this.active.promptItem = prompt.id;
    const run = change.state?.run;
    if (run === undefined || run?.id === this.active?.id) return;
    this.endActive();
    if (!run) return;

    if (!this.handle) {
      // The agent was abandoned while the record was being written.
      this.recoverer.recoverSoon();
      return;
    }
    const handed = new Set(run.task.type === "prompt" ? [run.task.id] : []);
    const { by, mode } = this.stored.queue.find((queued) => handed.has(queued.id)) ?? {};
    this.active = { ...run, handed, by, mode, stop: new AbortController(), ended: Promise.withResolvers() };
    const othersRunning = this.deps.directoryHooks.runStarted(this.stored, this.directory.root);
    // Without the host, a person cannot change the files of other people's sessions, and must not learn of them.
    this.live.startRun(this.stored.limits?.hasHost === false ? 0 : othersRunning);
    this.live.events.emit({ type: "runStarted", prompts: [...handed] });
    void this.perform(this.active, this.handle);
  }

  /** Stops the named run at once, and resolves when it has ended. Does nothing if a different run is active. */
  async abort(run: string, by?: Actor): Promise<void> {
    const { active, handle } = this;
    if (active?.id !== run || !handle) return this.abortInterrupted(run, by);
    active.stoppedBy ??= by;
    const stopped = { run: { id: run, task: active.task, stoppedBy: active.stoppedBy }, paused: "aborted" } as const;
    // This write is queued before the write that ends the run, so the queue is paused before another run can start.
    const paused = handle.commit(() => (this.active === active ? { state: stopped } : undefined));
    // An agent that is still starting is abandoned at once, which would cancel that write.
    if (!handle.isOpen) await paused;
    await Promise.all([this.stop(active, handle), paused]);
  }

  /** Gives the run until `deadline` to finish, starts no other run, and unloads the agent. */
  async drain(deadline?: Promise<void>): Promise<void> {
    this.closing = true;
    this.recoverer.stopRetrying();
    // If a run's record is being written right now, wait for that run to start.
    await this.stored.betweenWrites(() => {});

    const { active, handle } = this;
    await Promise.race([active?.ended.promise, deadline]);
    if (active && handle && active === this.active) await this.stop(active, handle);
    await this.unloadAgent();
    await this.leaving;
    // If recovery fails here, the server finds the run and recovers it when it next starts.
    await this.recover().catch(() => {});
  }

  /** Stops the run and its tools at once, and stores nothing more. */
  halt(reason: PierError): void {
    this.closing = true;
    this.recoverer.stopRetrying();
    this.active?.stop.abort();
    this.handle?.abandon(reason);
  }

  recover(): Promise<void> {
    return this.recoverer.recover();
  }

  async runStarted(handle: AgentHandle): Promise<void> {
    // Only an extension can start a run that may not call its model. It would keep trying for as long as it is
    // loaded, so the agent is abandoned.
    const refusal = this.stored.capReached ?? this.stored.modelRefused;
    if (refusal) handle.abandon(refusal);
    if (this.closing && !this.active) throw shuttingDown();
    await handle.commit(() => (this.stored.state.run ? undefined : { state: { run: newRun({ type: "extension" }) } }));
  }

  /** A run that is stopped does not wait, since its tools will not start. */
  async beforeTools(): Promise<void> {
    const { active, deps, stored, directory } = this;
    if (!active) return;
    await untilAborted(deps.directoryHooks.beforeTools(stored, directory.root, active.promptItem), active.stop.signal);
  }

  async checkDirectory(): Promise<void> {
    try {
      await this.directory.checkUnchanged();
    } catch (error) {
      const { active, handle } = this;
      if (active && handle && !active.stop.signal.aborted) {
        active.directoryProblem = messageOf(error);
        void this.stop(active, handle);
      }
      throw error;
    }
  }

  takePrompt(mode: "steer" | "followUp", commands: string[]): Promise<Prompt | undefined> {
    const { stored } = this;
    // Run between writes, so that a prompt cannot be both removed from the queue and handed to the agent.
    return stored.betweenWrites(async () => {
      const { active, handle } = this;
      if (!active || !handle || active.stop.signal.aborted || stored.state.paused) return undefined;
      // The workspace may have been removed during an answer with no tool calls, after which nothing else checks.
      if (this.directory.problem) return undefined;
      if (mode === "followUp" && (active.mode !== mode || !stored.queuePolicy.joinsFollowUps)) return undefined;
      for (const { id } of stored.queue.filter((queued) => queued.mode === mode && !this.isHanded(queued.id))) {
        const prompt = await this.deps.store.prompt(stored.session.id, id);
        // An extension's command may wait for the run to end, so it cannot be handed over during a run.
        if (prompt.editing || commands.some((name) => name === commandIn(prompt.text))) continue;
        // The question is asked when the prompt starts a run of its own.
        if (needsAgreement(prompt, this.live, handle)) return undefined;
        active.handed.add(id);
        this.listener.changed();
        return prompt;
      }
      return undefined;
    });
  }

  async createSession(point: ForkPoint | undefined): Promise<string> {
    if (this.active?.by?.role === "owner") return this.listener.createSession(point);
    throw new PierError("forbidden", "An extension can make a session only while it runs a command of the owner's.");
  }

  abandoned(handle: AgentHandle, reason: unknown): void {
    const failed = reason instanceof AgentFailure;
    // Any other failure to open is reported by the command that tried to load the agent.
    if (!this.closing && (handle.isOpen || failed)) {
      this.deps.log.error({ session: this.stored.session.id, err: reason }, "the agent was abandoned");
    }
    const working = this.active !== undefined || this.stored.state.shells.length > 0;
    // A command that has been answered already can no longer report that the agent did not open.
    const openFailedLate = working && !handle.isOpen && !this.active?.stop.signal.aborted;
    const worthTelling = failed ? working || !reason.options.bystander : openFailedLate;
    if (worthTelling) this.recoverer.failureNotice = agentFailedNotice(reason);
    this.handle = undefined;
    this.leaving = handle.close();
    this.endActive();
    this.recoverer.recoverSoon();
  }

  /** An interrupted run has nothing to stop, so this only keeps the run from being resumed automatically. */
  private async abortInterrupted(id: string, by: Actor | undefined): Promise<void> {
    await this.stored.commit(() => {
      const { run, paused, interruption } = this.stored.state;
      const meant =
        this.state === "interrupted" ? run?.id === id : paused === "interrupted" && interruption?.run === id;
      return meant ? { state: { paused: "aborted" } } : undefined;
    });
    if (this.run === id && this.handle) await this.abort(id, by);
  }

  private async perform(run: ActiveRun, handle: AgentHandle): Promise<void> {
    const { stored } = this;
    const before = stored.recent.lastTurn();
    const failure = await this.workFor(run, handle)
      .then((work) => work && handle.run(work, run.stop.signal, run.ended.promise))
      .then(() => undefined, messageOf);
    if (handle.over) return;
    const notices = await this.deps.directoryHooks.afterWork(stored.session.id);
    if (handle.over) return;

    const ending = { run, failure, directoryProblem: run.directoryProblem, before, at: this.deps.clock.now() };
    const stoppedByShutdown = this.closing && run.stop.signal.aborted;
    try {
      if (!stoppedByShutdown) {
        notices.push(...closingNotices(stored, ending));
        await handle.append(notices, () => changeAfter(stored, ending, this.closing));
      }
      // After a shutdown, recovery records the unfinished work, exactly as it would after a crash.
      if (this.active === run) this.endActive();
    } catch (error) {
      // Recovery then closes the run.
      handle.abandon(error);
    }
  }

  /** Resolves with undefined if a person has decided that the run is not to begin. */
  private async workFor({ id, task, stop }: ActiveRun, handle: AgentHandle): Promise<Work | undefined> {
    if (!handle.isOpen) await handle.opened;
    if (handle.setUp) await untilAborted(handle.setUp.promise, stop.signal);
    if (this.stored.modelRefused) throw this.stored.modelRefused;
    if (task.type !== "prompt") return task;
    // The directory may have gone since the prompt was queued.
    await this.directory.checkUnchanged();
    const prompt = await this.deps.store.prompt(this.stored.session.id, task.id);
    if (!needsAgreement(prompt, this.live, handle) || (await askAgreement(this.live, handle, stop.signal))) {
      return { type: "prompt", prompt };
    }
    // This pauses the queue, in which the prompt still is. It cannot be awaited, since it waits for the run to end.
    if (!stop.signal.aborted) this.abort(id).catch(() => {});
    return undefined;
  }

  private async stop(run: ActiveRun, handle: AgentHandle): Promise<void> {
    this.live.dialogs.shut();
    run.stop.abort();
    if (!handle.isOpen) handle.abandon(new PierError("busy", "The run was stopped while the agent was starting."));
    else if (await settlesWithin(this.deps.clock, STOP_MS, run.ended.promise)) return;
    else handle.abandonStuck(new PierError("internal", "A tool or an extension did not stop when it was asked to."));
    await this.recover().catch(() => {});
  }

  private endActive(): void {
    const { active } = this;
    this.active = undefined;
    this.live.endRun();
    if (active) {
      const next = this.stored.state.run;
      this.recoverer.aliveAt = this.deps.clock.now();
      this.deps.meter.count("runs");
      this.deps.directoryHooks.runEnded(this.stored.session.id);
      this.live.events.runEnded(active.id, [...active.handed], !next || next.id === active.id);
      active.ended.resolve();
    }
    if (this.handle) this.live.dialogs.reopen();
  }
}
