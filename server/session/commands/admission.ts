/**
 * Admits the commands that change a session one at a time, in the order in which they arrive.
 *
 * Every operation that needs this order is a method of `Admitted`. A command is given an `Admitted` only when its turn
 * has come.
 */

import pLimit from "p-limit";
import { PierError } from "../../../protocol/errors.ts";
import type { Actor } from "../../../protocol/people.ts";
import { settlesWithin } from "../../common/clock.ts";
import type { PierEntry } from "../../common/entries.ts";
import { busy } from "../../common/errors.ts";
import type { Change, QueuedPrompt, Receipt, SessionState } from "../../common/state.ts";
import { type Keyed, type Receipts, UNKEYED } from "../../store/receipts.ts";
import type { AgentHandle } from "../run/agent-handle.ts";
import type { Scheduler } from "../run/scheduler.ts";
import { mergeChanges } from "../stored-state.ts";
import { assertMayDrive } from "./hold-rights.ts";
import type { Parts } from "./parts.ts";

/** How long a deletion or a shutdown waits for the commands before it. */
const PATIENCE_MS = 1000;

/**
 * How long a command that starts a run waits for the agent to open, so that a fault in the set-up can refuse it. After
 * this the command is accepted, and the run waits for the agent where viewers can see it and stop it.
 */
const OPENING_MS = 3000;

type Planned = Change | undefined | Promise<Change | undefined>;

/** What a command can do during its turn. */
export interface Admitted {
  readonly id: string;
  readonly state: SessionState;
  readonly queue: readonly QueuedPrompt[];
  /** The error that refuses calls to the model, if the session has reached its spending cap. */
  readonly capReached: PierError | undefined;
  /** Whether the agent has already been given this queued prompt. */
  isHanded(prompt: string): boolean;
  /**
   * Returns the proof that the command took effect. Store it in the same change as the effect.
   * @param outcome The answer to give if the command is sent again.
   */
  receipt(outcome?: string): Receipt | undefined;
  loadAgent(): Promise<unknown>;
  /** Call this before a change that a loaded agent cannot pick up. Throws `busy` if the agent is working. */
  unloadAgent(): Promise<void>;
  /**
   * Stores what `plan` returns. No other write happens while `plan` runs. `plan` is given a scheduler only if an agent
   * is loaded.
   */
  commit(plan: (scheduler: Scheduler | undefined) => Planned): Promise<void>;
  /** Loads the agent, and then stores a change that may start a run. */
  commitWithAgent(plan: (scheduler: Scheduler) => Planned): Promise<void>;
  /** Appends entries of Pier's own, and stores `extra` in the same transaction. It does not load the agent. */
  append(entries: PierEntry[], extra?: () => Change | undefined): Promise<void>;
}

/** The `Admitted` for commands that are defined in this folder. It also gives access to the session's parts. */
export class AdmittedCommand implements Admitted {
  constructor(
    readonly parts: Parts,
    /** Aborted when a deletion or a shutdown can wait no longer for this command. */
    readonly interrupted: AbortSignal,
    private readonly receiptFor: (outcome: string) => Receipt | undefined,
  ) {}

  get id(): string {
    return this.parts.id;
  }

  get state(): SessionState {
    return this.parts.stored.state;
  }

  get queue(): readonly QueuedPrompt[] {
    return this.parts.stored.queue;
  }

  get capReached(): PierError | undefined {
    return this.parts.stored.capReached;
  }

  isHanded(prompt: string): boolean {
    if (this.state.hold) return this.queue.some(({ id, started }) => id === prompt && started);
    return this.parts.runner.isHanded(prompt);
  }

  receipt(outcome = ""): Receipt | undefined {
    return this.receiptFor(outcome);
  }

  /** Resolves when the agent is open. Throws `busy` if it has to wait for a worker. */
  async loadAgent(madeBy?: string): Promise<AgentHandle> {
    const handle = await this.parts.runner.startAgent(this.interrupted, madeBy);
    return this.whenOpen(handle);
  }

  /** For work that the agent can take up later. Resolves when it is open, has to wait for a worker, or is slow. */
  async startAgent(): Promise<AgentHandle> {
    const { runner, deps } = this.parts;
    const handle = await runner.startAgent(this.interrupted);
    if (!handle.isOpen)
      await settlesWithin(deps.clock, OPENING_MS, Promise.race([handle.opened, handle.mustWait.promise]));
    handle.assertCurrent();
    return handle;
  }

  async unloadAgent(): Promise<void> {
    const { runner, stored } = this.parts;
    stored.assertNotHeld();
    if (runner.run || this.state.shells.length > 0) throw busy();
    await runner.unloadAgent();
    await runner.recover();
  }

  commit(plan: (scheduler: Scheduler | undefined) => Planned): Promise<void> {
    const { stored, runner } = this.parts;
    return stored.commit(() => plan(runner.handle && runner.scheduler));
  }

  async commitWithAgent(plan: (scheduler: Scheduler, handle: AgentHandle) => Planned): Promise<void> {
    const { stored, runner } = this.parts;
    const handle = await this.startAgent();
    await stored.commit(() => {
      handle.assertCurrent();
      return plan(runner.scheduler, handle);
    });
  }

  async append(entries: PierEntry[], extra: () => Change | undefined = () => undefined): Promise<void> {
    const { stored, runner, deps } = this.parts;
    stored.assertNotHeld();
    if (runner.handle) return (await this.whenOpen(runner.handle)).append(entries, extra);
    return stored.commit(() => mergeChanges(deps.transcripts.appendEntries(stored.state, [], entries), extra()));
  }

  private async whenOpen(handle: AgentHandle): Promise<AgentHandle> {
    const { live, runner } = this.parts;
    await Promise.race([handle.opened, handle.mustWait.promise]);
    if (!live.startup.waiting) return handle.opened.then(() => handle);

    const refusal = new PierError(
      "busy",
      "Every worker is busy, with a run or with a process that an extension started. Try later, or raise --max-workers.",
    );
    // Unless a run or a shell command waits for this agent, nothing else does.
    if (!runner.run && this.state.shells.length === 0) handle.abandon(refusal);
    throw refusal;
  }
}

export class Admission {
  private readonly queue = pLimit(1);
  /** Why no more commands are admitted. */
  private refusal: PierError | undefined;
  private interruption = new AbortController();

  constructor(
    private readonly parts: Parts,
    private readonly receipts: Receipts,
  ) {}

  /** Admits a command, unless its key shows that it has already taken effect. Resolves with the receipt's outcome. */
  once(command: Keyed & { by?: Actor }, effect: (admitted: AdmittedCommand) => Promise<string>): Promise<string> {
    if (this.refusal) return Promise.reject(this.refusal);
    return this.queue(() => {
      this.assertOpen();
      this.interruption.signal.throwIfAborted();
      // Check the key before recovery, which can fail on a full disk. If a repeat were refused for that reason, the
      // client would send it as a new command, and it would take effect twice.
      return this.receipts.once(this.parts.id, command, async (receiptFor) => {
        const { state, limits } = this.parts.stored;
        if (command.by) {
          limits?.assertNotRemoved(command.by);
          assertMayDrive(state.hold, command.by);
        }
        await this.parts.runner.recover();
        return effect(new AdmittedCommand(this.parts, this.interruption.signal, receiptFor));
      });
    });
  }

  /** Like `once`, for a command that has no outcome. */
  async change(command: Keyed, effect: (admitted: AdmittedCommand) => Promise<void>): Promise<void> {
    await this.once(command, (admitted) => effect(admitted).then(() => ""));
  }

  /** Admits work that is safe to repeat, and so needs no key. */
  async run<Value>(action: (admitted: AdmittedCommand) => Promise<Value>): Promise<Value> {
    const result = Promise.withResolvers<Value>();
    await this.change(UNKEYED, async (admitted) => result.resolve(await action(admitted)));
    return result.promise;
  }

  /** No command is admitted or waits to be. */
  get idle(): boolean {
    return this.queue.activeCount + this.queue.pendingCount === 0;
  }

  /** Runs `task` between two commands, even after `refuse`. */
  betweenCommands(task: () => Promise<void>): Promise<void> {
    return this.queue(task);
  }

  /**
   * Like `betweenCommands`, for a deletion or a shutdown, which must not wait for a stuck agent. If earlier commands
   * are still under way `PATIENCE_MS` after `deadline`, they fail with `reason`, and the agent is abandoned.
   */
  async urgently(deadline: Promise<void>, reason: PierError, task: () => Promise<void>): Promise<void> {
    const { deps, runner } = this.parts;
    const began = Promise.withResolvers<void>();
    void Promise.race([deadline, began.promise]).then(async () => {
      if (await settlesWithin(deps.clock, PATIENCE_MS, began.promise)) return;
      this.interruption.abort(reason);
      runner.handle?.abandonStuck(reason);
    });
    await this.queue(() => {
      began.resolve();
      this.interruption = new AbortController();
      return task();
    });
  }

  /** Refuses every command that has not begun. */
  refuse(reason: PierError): void {
    this.refusal = reason;
  }

  get refused(): PierError | undefined {
    return this.refusal;
  }

  assertOpen(): void {
    if (this.refusal) throw this.refusal;
  }
}
