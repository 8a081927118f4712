/**
 * Gets a session's prompts run, one run at a time.
 *
 * A run starts when its record is stored, and the transaction that ends it also stores the next. So the store always
 * says whether the session is running, and a record with no run behind it calls for recovery.
 */

import { messageOf, PierError } from "../../protocol/errors.ts";
import type { Actor } from "../../protocol/people.ts";
import type { PromptMode } from "../../protocol/snapshot.ts";
import type { Change, Prompt, QueuedPrompt, Run, SessionState } from "../store/store.ts";
import { closingNotices, newRun, runFor, stateAfter } from "./aftermath.ts";
import type { Agent, ForkPoint } from "./agent.ts";
import { type Cancel, type Environment, settlesWithin } from "./environment.ts";
import type { Ledger } from "./ledger.ts";
import { planRecovery } from "./recovery.ts";
import type { Stage } from "./stage.ts";
import { Tenure, type TenureOwner } from "./tenure.ts";

/** How long a stopped run may take to end before its agent is abandoned. A tool can ignore the signal. */
const STOP_MS = 5000;
const RECOVERY_RETRY_MS = 2000;

interface ActiveRun extends Run {
  stop: AbortController;
  ended: PromiseWithResolvers<void>;
  /** The queued prompts that the agent has been given. */
  handed: Set<string>;
  /** Who sent its prompt, and how. */
  by: Actor | undefined;
  mode: PromptMode | undefined;
}

export interface RunnerListener {
  changed(): void;
  /** The end of a run could not be stored. */
  stranded(): void;
  branchOut(point: ForkPoint | undefined): Promise<Agent>;
}

export class Runner implements TenureOwner {
  /** The loaded agent. */
  tenure: Tenure | undefined;
  /** Why a cut run cannot be closed yet. */
  problem: string | null = null;
  private active: ActiveRun | undefined;
  /** The agent that is on its way out. Its successor waits for it. */
  private leaving: Promise<void> | undefined;
  private draining = false;
  private cancelRecovery: Cancel | undefined;

  constructor(
    private readonly environment: Environment,
    private readonly ledger: Ledger,
    private readonly stage: Stage,
    private readonly listener: RunnerListener,
    /** When a run was last known to be alive. */
    private aliveAt: number,
  ) {}

  get run(): string | null {
    return this.active?.id ?? null;
  }

  /** The store has a run, or a shell command, that nobody is running. */
  get cut(): boolean {
    const { run, shells } = this.ledger.state;
    return !this.active && (run !== null || (shells.length > 0 && !this.tenure));
  }

  isHanded(prompt: string): boolean {
    return this.active?.handed.has(prompt) ?? false;
  }

  /** Loads the agent if need be. Callers take turns. */
  async wake(): Promise<Tenure> {
    if (this.tenure) return this.tenure;
    await this.leaving;
    await this.recover();
    const tenure = await Tenure.open(this.environment, this.ledger, this.stage, this);
    this.tenure = tenure;
    tenure.agent.start();
    await tenure.save();
    return tenure;
  }

  async unload(): Promise<void> {
    await this.tenure?.close();
    this.tenure = undefined;
    // An extension can start a run at any moment, even this one.
    if (this.active) this.endActive();
    this.recoverSoon();
  }

  /** The state that lifts a pause and, unless a run is on, starts the first thing that waits. */
  proceed(queue: readonly QueuedPrompt[], finishTurn: boolean): Partial<SessionState> {
    if (this.draining) throw shuttingDown();
    if (this.ledger.capReached) throw this.ledger.capReached;
    const run = this.ledger.state.run ?? (finishTurn ? newRun({ type: "continue" }) : runFor(queue[0]));
    return { run, paused: null, interruption: null, resumes: this.ledger.state.run ? this.ledger.state.resumes : 0 };
  }

  /** Follows the run record. Called in the step in which a change is committed. */
  committed(change: Change): void {
    const run = change.state?.run;
    if (run === undefined || run?.id === this.active?.id) return;
    this.endActive();
    if (!run) return;

    if (!this.tenure) {
      // The agent was abandoned while the record was being written.
      this.recoverSoon();
      return;
    }
    const handed = new Set(run.task.type === "prompt" ? [run.task.id] : []);
    const { by, mode } = this.ledger.queue.find((queued) => handed.has(queued.id)) ?? {};
    this.active = { ...run, handed, by, mode, stop: new AbortController(), ended: Promise.withResolvers() };
    this.stage.tap.tell({ type: "runStarted", prompts: [...handed] });
    void this.perform(this.active, this.tenure);
  }

  /** Stops the named run at once, and resolves when it has ended. Does nothing if another run is on. */
  async abort(run: string, by?: Actor): Promise<void> {
    const { active, tenure } = this;
    if (active?.id !== run || !tenure) return this.forestall(run, by);
    active.stoppedBy ??= by;
    const stopped = { run: { id: run, task: active.task, stoppedBy: active.stoppedBy }, paused: "aborted" } as const;
    // Queued ahead of the run's end, which therefore starts nothing new.
    const paused = tenure.save(() => (this.active === active ? { state: stopped } : undefined));
    await Promise.all([this.stop(active, tenure), paused]);
  }

  /** Gives the run until `deadline` to finish, starts no other, and unloads the agent. */
  async drain(deadline?: Promise<void>): Promise<void> {
    this.draining = true;
    this.cancelRecovery?.();
    // A run whose record is being written right now starts first.
    await this.ledger.commit(() => undefined);

    const { active, tenure } = this;
    await Promise.race([active?.ended.promise, deadline]);
    if (active && tenure && active === this.active) await this.stop(active, tenure);
    await this.unload();
    await this.leaving;
    // If this fails too, the next start finds the run and recovers it.
    await this.recover().catch(() => {});
  }

  /** Stops the run and its tools at once, and stores nothing more. */
  evict(reason: PierError): void {
    this.draining = true;
    this.cancelRecovery?.();
    this.active?.stop.abort();
    this.tenure?.abandon(reason);
  }

  async recover(): Promise<void> {
    if (!this.cut) return;
    try {
      await this.ledger.commit(() =>
        this.cut ? planRecovery(this.environment, this.ledger, this.aliveAt) : undefined,
      );
      this.report(null);
    } catch (error) {
      this.report(messageOf(error));
      this.listener.stranded();
      this.cancelRecovery?.();
      if (!this.draining) {
        this.cancelRecovery = this.environment.clock.after(RECOVERY_RETRY_MS, () => this.recoverSoon());
      }
      throw error;
    }
  }

  async runStarted(): Promise<void> {
    if (this.draining && !this.active) throw shuttingDown();
    await this.tenure?.save(() =>
      this.ledger.state.run ? undefined : { state: { run: newRun({ type: "extension" }) } },
    );
  }

  async take(mode: "steer" | "followUp", accepts: (prompt: Prompt) => boolean): Promise<Prompt | undefined> {
    let taken: Prompt | undefined;
    // In line with the writes, so that a prompt is either removed or handed over and never both.
    await this.ledger.commit(async () => {
      const { active } = this;
      if (!active || active.stop.signal.aborted || this.ledger.state.paused) return undefined;
      // In a chat, each turn is one person's, with that person's memory and rules.
      if (mode === "followUp" && (active.mode !== mode || this.ledger.state.chat)) return undefined;
      for (const { id } of this.ledger.queue.filter((queued) => queued.mode === mode && !this.isHanded(queued.id))) {
        const prompt = await this.environment.store.prompt(this.ledger.session.id, id);
        if (!accepts(prompt)) continue;
        active.handed.add(id);
        this.listener.changed();
        taken = prompt;
        break;
      }
      return undefined;
    });
    return taken;
  }

  async branchOut(point: ForkPoint | undefined): Promise<Agent> {
    if (this.active?.by?.role === "owner") return this.listener.branchOut(point);
    throw new PierError("forbidden", "An extension can make a session only while it runs a command of the owner's.");
  }

  abandoned(tenure: Tenure, reason: unknown): void {
    if (!this.draining) {
      this.environment.log.error({ session: this.ledger.session.id, err: reason }, "the agent was abandoned");
    }
    this.tenure = undefined;
    this.leaving = tenure.close();
    this.endActive();
    this.recoverSoon();
  }

  /** Keeps a run that was interrupted from being resumed unattended. */
  private async forestall(id: string, by: Actor | undefined): Promise<void> {
    await this.ledger.commit(() => {
      const { run, paused, interruption } = this.ledger.state;
      const meant = this.cut ? run?.id === id : paused === "interrupted" && interruption?.run === id;
      return meant ? { state: { paused: "aborted" } } : undefined;
    });
    if (this.run === id && this.tenure) await this.abort(id, by);
  }

  private async perform(run: ActiveRun, tenure: Tenure): Promise<void> {
    const { ledger } = this;
    const before = ledger.page.lastTurn();
    const failure = await this.carryOut(run, tenure).then(() => undefined, messageOf);
    if (tenure.over) return;

    const ending = { run, failure, before, at: this.environment.clock.now() };
    const cutOff = (): boolean => this.draining && run.stop.signal.aborted;
    try {
      // On its own first, since it may take this run's prompt off the queue that decides the next run.
      await tenure.save();
      if (!cutOff()) {
        for (const notice of closingNotices(ledger, ending)) tenure.agent.amend(notice);
        await tenure.save(() => {
          const state = stateAfter(ledger, ending);
          if (!this.draining || !state.run) return { state };
          return { state: { resumes: 0, run: { id: run.id, task: run.task, finished: true } } };
        });
      }
      // Recovery marks what a shutdown leaves undone, exactly as it would after a crash.
      if (this.active === run) this.endActive();
    } catch {
      // The agent has been abandoned, and recovery closes the run.
    }
  }

  private async carryOut({ task, stop: { signal } }: ActiveRun, { agent }: Tenure): Promise<void> {
    switch (task.type) {
      case "prompt":
        return agent.run(await this.environment.store.prompt(this.ledger.session.id, task.id), signal);
      case "continue":
        return agent.run(undefined, signal);
      case "extension":
        return agent.follow(signal);
      default:
        return agent.perform(task, signal);
    }
  }

  private async stop(run: ActiveRun, tenure: Tenure): Promise<void> {
    this.stage.dialogs.shut();
    run.stop.abort();
    if (await settlesWithin(this.environment.clock, STOP_MS, run.ended.promise)) return;
    tenure.abandon(new Error("A tool or an extension did not stop when it was asked to."));
    await this.recover().catch(() => {});
  }

  private endActive(): void {
    const { active } = this;
    this.active = undefined;
    this.stage.endRun();
    if (active) {
      const next = this.ledger.state.run;
      this.aliveAt = this.environment.clock.now();
      this.environment.meter.count("runs");
      this.stage.tap.runEnded(active.id, [...active.handed], !next || next.id === active.id);
      active.ended.resolve();
    }
    if (this.tenure) this.stage.dialogs.reopen();
  }

  private recoverSoon(): void {
    // A failure is shown as the session's problem, and tried again.
    this.recover().catch(() => {});
  }

  private report(problem: string | null): void {
    if (problem === this.problem) return;
    this.problem = problem;
    this.listener.changed();
  }
}

export function shuttingDown(): PierError {
  return new PierError("shutting_down", "The server is shutting down. Send this again when it is back.");
}
