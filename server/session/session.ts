/** One hosted session: the commands that change it, and the state that its viewers see. */

import pLimit from "p-limit";
import { messageOf, PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { PromptMode, ThinkingLevel } from "../../protocol/snapshot.ts";
import type { Change, Prompt, Receipt, StoredSession } from "../store/store.ts";
import type { Addition, Agent, SessionFile } from "./agent.ts";
import { Broadcaster, type Scene } from "./broadcaster.ts";
import { type Environment, newId } from "./environment.ts";
import { inRunningOrder, Ledger, readPage, storageFailed } from "./ledger.ts";
import type { Page } from "./page.ts";
import { tidyName, toQueued } from "./prompts.ts";
import { type Effect, type Keyed, type Receipts, UNKEYED } from "./receipts.ts";
import { Runner, shuttingDown } from "./runner.ts";
import { Stage } from "./stage.ts";
import type { Tenure } from "./tenure.ts";

/** A revision is an epoch times this, plus a count of broadcasts. */
const REVISIONS_PER_EPOCH = 2 ** 32;

/** A run that keeps taking the server down with it must not be started for ever. */
const MAX_UNATTENDED_RESUMES = 3;

export interface SessionHost {
  environment: Environment;
  receipts: Receipts;
  /** Something was stored. */
  committed(session: string, change: Change): void;
  /** The session's run is over, though the store still has it. */
  strand(session: string): void;
}

export class Session {
  readonly id: string;
  readonly broadcaster: Broadcaster;
  private readonly environment: Environment;
  private readonly ledger: Ledger;
  private readonly stage: Stage;
  private readonly runner: Runner;
  /** Commands are admitted one at a time. None waits in here for a run. */
  private readonly admission = pLimit(1);
  private directoryProblem: string | null = null;
  /** Why no more commands are admitted. */
  private closed: PierError | undefined;

  private constructor(
    private readonly host: SessionHost,
    stored: StoredSession,
    page: Page,
  ) {
    const { environment } = host;
    const listener = { changed: () => this.broadcaster.changed(), progressed: () => this.broadcaster.progressed() };
    const stranded = (): void => host.strand(stored.id);
    this.id = stored.id;
    this.environment = environment;
    this.ledger = new Ledger(environment, stored, page, (change) => this.committed(change));
    this.stage = new Stage(environment.clock, listener);
    this.runner = new Runner(environment, this.ledger, this.stage, { ...listener, stranded }, stored.aliveAt);
    // The epoch that a change would claim, so this is above every revision of the previous owner.
    const revision = (stored.epoch + 1) * REVISIONS_PER_EPOCH;
    this.broadcaster = new Broadcaster(environment.clock, () => this.scene(), revision);
  }

  /** Reads a session without waking its agent, and closes a run that a crash left open. */
  static async load(host: SessionHost, id: string): Promise<Session> {
    const stored = await host.environment.store.read(id);
    if (!stored) throw noSuchSession(id);
    const session = new Session(host, stored, await readPage(host.environment, id, stored.state.head));
    // Neither failure keeps anyone from reading. Each is shown as the session's problem.
    await Promise.allSettled([session.runner.recover(), session.checkDirectory()]);
    session.broadcaster.finish();
    return session;
  }

  /** Nothing would be lost by dropping this object. */
  get dormant(): boolean {
    return !this.broadcaster.watched && !this.runner.tenure && !this.runner.cut;
  }

  /** Stores a prompt and returns its id in the queue. */
  submit(command: Keyed, mode: PromptMode, content: Omit<Prompt, "id">): Promise<string> {
    return this.once(command, async (receiptFor) => {
      const prompt = { id: newId(), ...content };
      const queued = toQueued(prompt, mode);
      const tenure = await this.wakeToRun();
      await this.ledger.commit(() => {
        tenure.assertCurrent();
        this.checkRoom(mode);
        const state = this.runner.proceed(inRunningOrder([...this.ledger.queue, queued]), false);
        const preview = this.ledger.state.preview ?? queued.preview;
        return { enqueue: { queued, prompt }, state: { ...state, preview }, receipt: receiptFor(prompt.id) };
      });
      return prompt.id;
    });
  }

  removeQueued(command: Keyed, id: string): Promise<void> {
    return this.change(command, (receipt) =>
      this.ledger.commit(() => {
        if (this.runner.isHanded(id)) {
          throw new PierError("busy", "The agent already has that prompt. Use abort to stop it.");
        }
        if (!this.ledger.queue.some((queued) => queued.id === id)) {
          throw new PierError("not_found", "That prompt is not in the queue. It has run, or was removed.");
        }
        return { dequeue: [id], receipt };
      }),
    );
  }

  /** Does not wait its turn: stopping must work while a command or the store is slow. */
  abort(run: string): Promise<void> {
    return this.runner.abort(run);
  }

  resume(command: Keyed): Promise<void> {
    return this.change(command, async (receipt) => {
      const tenure = await this.wakeToRun();
      await this.ledger.commit(() => {
        tenure.assertCurrent();
        const finishTurn = this.ledger.state.interruption?.midTurn ?? false;
        return { state: this.runner.proceed(this.ledger.queue, finishTurn), receipt };
      });
    });
  }

  /** Resumes with nobody asking, if the run was interrupted at `since` or later. */
  resumeUnattended(since: number): Promise<void> {
    return this.change(UNKEYED, async () => {
      const { interruption, resumes } = this.ledger.state;
      if (!interruption || interruption.at < since || resumes >= MAX_UNATTENDED_RESUMES) return;
      const tenure = await this.wakeToRun();
      const text = `The run was resumed automatically (${resumes + 1} of at most ${MAX_UNATTENDED_RESUMES} times).`;
      if (interruption.midTurn) tenure.agent.amend({ type: "notice", code: "resumed", text });
      await tenure.save(() => ({
        state: { ...this.runner.proceed(this.ledger.queue, interruption.midTurn), resumes: resumes + 1 },
      }));
    });
  }

  setDirectory(command: Keyed, path: string): Promise<void> {
    return this.change(command, async (receipt) => {
      const cwd = await this.environment.directories.resolve(path);
      if (cwd !== this.ledger.session.cwd) await this.vacate();
      await this.ledger.commit(() => ({ cwd, receipt }));
      await this.checkDirectory();
    });
  }

  /** Stores what is new in `file`. */
  async absorb(file: SessionFile): Promise<Addition> {
    return this.admit(async () => {
      const compare = (): Promise<Addition> =>
        file.beyond({ facts: this.ledger.state, entries: this.environment.store.entries(this.id) });
      const before = this.ledger.state;
      let addition = await compare();
      if (addition.added === 0) return addition;

      await this.vacate();
      // The agent may have added something in the meantime, or on its way out.
      if (this.ledger.state !== before) addition = await compare();
      const { facts, entries, preview } = addition;
      const state = { ...facts, preview: before.preview ?? preview, interruption: null };
      await this.ledger.commit(() => ({ state, entries }));
      return addition;
    });
  }

  setModel(command: Keyed, name: string): Promise<void> {
    return this.configure(command, (agent) => agent.setModel(name));
  }

  setThinkingLevel(command: Keyed, level: ThinkingLevel): Promise<void> {
    return this.configure(command, (agent) => agent.setThinkingLevel(level));
  }

  rename(command: Keyed, name: string): Promise<void> {
    return this.change(command, (receipt) => {
      const amendment = { type: "name", name: tidyName(name) } as const;
      const { tenure } = this.runner;
      if (!tenure) {
        return this.ledger.commit(() => ({
          ...this.environment.agents.amend(this.ledger.state, [], [amendment]),
          receipt,
        }));
      }
      tenure.agent.amend(amendment);
      return tenure.save(() => ({ receipt }));
    });
  }

  /** Ends the run and the agent, and then removes the session from the store. */
  delete(receipt: Receipt | undefined): Promise<void> {
    return this.admission(async () => {
      if (this.closed) throw this.closed;
      if (this.runner.run) await this.runner.abort(this.runner.run).catch(() => {});
      await this.runner.unload();
      await this.environment.store.delete(this.id, receipt).catch(storageFailed);
      this.closed = noSuchSession(this.id);
      this.broadcaster.announceDeletion();
      await this.runner.drain();
      this.broadcaster.finish();
    });
  }

  /** Frees the agent's memory unless it is at work. Viewers see no change. */
  rest(): Promise<void> {
    return this.admission(async () => {
      if (!this.runner.run && this.runner.tenure?.agent.idle) await this.runner.unload();
    });
  }

  async close(deadline: Promise<void>): Promise<void> {
    this.closed ??= shuttingDown();
    await this.admission(() => this.runner.drain(deadline));
    this.broadcaster.finish();
  }

  private admit<Value>(action: () => Promise<Value>): Promise<Value> {
    if (this.closed) return Promise.reject(this.closed);
    return this.admission(async () => {
      if (this.closed) throw this.closed;
      await this.runner.recover();
      return action();
    });
  }

  private once(command: Keyed, effect: Effect): Promise<string> {
    return this.admit(() => this.host.receipts.once(this.id, command, effect));
  }

  /** Unloads the agent, before a change that it could not be told of. */
  private async vacate(): Promise<void> {
    if (this.runner.run) throw new PierError("busy", "The agent is running. Wait for it, or abort the run first.");
    await this.runner.unload();
    await this.runner.recover();
  }

  /** Admits a command that makes nothing new. */
  private async change(command: Keyed, effect: (receipt: Receipt | undefined) => Promise<void>): Promise<void> {
    await this.once(command, async (receiptFor) => {
      await effect(receiptFor(""));
      return "";
    });
  }

  private configure(command: Keyed, apply: (agent: Agent) => void | Promise<void>): Promise<void> {
    return this.change(command, async (receipt) => {
      const tenure = await this.wakeToRun();
      await apply(tenure.agent);
      await tenure.save(() => ({ receipt }));
    });
  }

  private async wakeToRun(): Promise<Tenure> {
    await this.checkDirectory();
    return this.runner.wake();
  }

  /** The directory can vanish, or the server can be started with other workspaces, at any time. */
  private async checkDirectory(): Promise<void> {
    const before = this.directoryProblem;
    try {
      await this.environment.directories.resolve(this.ledger.session.cwd);
      this.directoryProblem = null;
    } catch (error) {
      const advice = "To move it, use setDirectory, or import it again with --cwd.";
      this.directoryProblem = `This session cannot run in its directory. ${messageOf(error)} ${advice}`;
      throw new PierError("bad_directory", this.directoryProblem);
    } finally {
      if (this.directoryProblem !== before) this.broadcaster.changed();
    }
  }

  private checkRoom(mode: PromptMode): void {
    if (mode === "prompt" && this.runner.run) {
      throw new PierError("busy", "The agent is running. Send this with steer or followUp, or abort the run first.");
    }
    if (this.ledger.queue.length >= LIMITS.queueLength) {
      throw new PierError("queue_full", `${LIMITS.queueLength} prompts are waiting. Let some run, or remove some.`);
    }
  }

  /** One synchronous step: the items are added, the head moves, and the live items that they replace go. */
  private committed(change: Change): void {
    for (const { item } of change.entries ?? []) {
      if (item?.replaces) this.stage.remove(item.replaces);
    }
    this.runner.committed(change);
    this.broadcaster.changed();
    this.host.committed(this.id, change);
  }

  private scene(): Scene {
    const { state, queue, page, session } = this.ledger;
    const { activity, live } = this.stage;
    const { run, cut, problem } = this.runner;
    return {
      page,
      live,
      state: {
        session: this.id,
        head: state.head,
        name: state.name,
        cwd: session.cwd,
        phase: activity?.phase ?? (run ? "running" : "idle"),
        run,
        retry: activity?.phase === "retrying" ? activity.retry : null,
        model: state.model,
        thinkingLevel: state.thinkingLevel,
        usage: state.usage,
        contextTokens: state.contextTokens,
        queue: queue.map(({ id, mode, preview, images }) => ({
          id,
          mode,
          preview,
          images,
          handed: this.runner.isHanded(id),
        })),
        paused: state.paused ?? (cut ? "interrupted" : null),
        problem: problem ?? this.directoryProblem,
      },
    };
  }
}

export function noSuchSession(id: string): PierError {
  return new PierError("not_found", `There is no session ${JSON.stringify(id)}. List the sessions to see their ids.`);
}
