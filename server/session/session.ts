/** One hosted session: admits the commands that change it, and composes the state that its viewers see. */

import pLimit from "p-limit";
import { PierError } from "../../protocol/errors.ts";
import type { Trust } from "../../protocol/snapshot.ts";
import { type Change, chatNeedsAttention, type Receipt, type StoredSession, superseded } from "../store/store.ts";
import type { Agent, ForkPoint } from "./agent.ts";
import { Broadcaster, type Scene } from "./broadcaster.ts";
import type { Environment } from "./environment.ts";
import { Gallery } from "./gallery.ts";
import { Ledger, readPage, storageFailed } from "./ledger.ts";
import type { Pacer } from "./pacer.ts";
import type { Page } from "./page.ts";
import { type Effect, type Keyed, type Receipts, UNKEYED } from "./receipts.ts";
import { Runner, shuttingDown } from "./runner.ts";
import { Stage } from "./stage.ts";
import type { Hold } from "./tenancy.ts";
import type { Tenure } from "./tenure.ts";

/** A revision is an epoch times this, plus a count of broadcasts. */
const REVISIONS_PER_EPOCH = 2 ** 32;

export interface SessionHost {
  environment: Environment;
  receipts: Receipts;
  pacer: Pacer;
  /** Something was stored. */
  committed(session: string, change: Change): void;
  /** The session's run is over, though the store still has it. */
  strand(session: string): void;
  setWaiting(session: string, waiting: boolean): void;
  /** Makes a session on an extension's behalf, and wakes its agent. */
  branchOut(source: string, point: ForkPoint | undefined): Promise<{ id: string; agent: Agent }>;
}

export class Session {
  readonly id: string;
  readonly environment: Environment;
  readonly ledger: Ledger;
  readonly stage: Stage;
  readonly runner: Runner;
  readonly gallery: Gallery;
  private readonly broadcaster: Broadcaster;
  /** Commands are admitted one at a time. None waits in here for a run. */
  private readonly admission = pLimit(1);
  private directoryProblem: string | null = null;
  private trust: Trust | null = null;
  /** Why no more commands are admitted. */
  private closed: PierError | undefined;

  private constructor(
    readonly host: SessionHost,
    stored: StoredSession,
    page: Page,
    hold: Hold,
  ) {
    const { environment } = host;
    const { clock, meter } = environment;
    const listener = {
      changed: () => this.changed(),
      progressed: () => this.broadcaster.progressed(),
      stranded: () => host.strand(this.id),
      branchOut: (point: ForkPoint | undefined) => this.branchOut(point),
    };
    this.id = stored.id;
    this.environment = environment;
    this.ledger = new Ledger(
      environment,
      stored,
      page,
      (change) => this.committed(change),
      hold.type === "owned" ? hold.epoch : undefined,
    );
    this.stage = new Stage(environment, this.id, listener);
    this.runner = new Runner(environment, this.ledger, this.stage, listener, stored.aliveAt);
    // The epoch that a change would claim, so this is above every revision of the previous owner.
    const revision = (stored.epoch + 1) * REVISIONS_PER_EPOCH;
    this.broadcaster = new Broadcaster(
      clock,
      () => this.scene(),
      revision,
      host.pacer,
      () => meter.count("resyncs"),
    );
    this.gallery = new Gallery(clock, this.id, this.broadcaster, this.stage.display);
  }

  /** Reads a session without waking its agent, and closes a run that a crash left open. */
  static async load(host: SessionHost, id: string, hold: Hold): Promise<Session> {
    const stored = await host.environment.store.read(id);
    if (!stored) throw noSuchSession(id);
    const session = new Session(host, stored, await readPage(host.environment, id, stored.state.head), hold);
    if (hold.type === "reading") session.refuse(superseded());
    // Neither failure keeps anyone from reading. Each is shown as the session's problem.
    await Promise.allSettled([hold.type !== "reading" && session.runner.recover(), session.checkDirectory()]);
    session.broadcaster.finish();
    return session;
  }

  /** The revision that shows everything that has happened so far. */
  get revision(): number {
    return this.broadcaster.currentRevision;
  }

  get lacksDirectory(): boolean {
    return this.directoryProblem !== null;
  }

  /** Nothing would be lost by dropping this object, unless it is watched. */
  get dormant(): boolean {
    return !this.stage.tap.listened && !this.runner.tenure && !this.runner.cut;
  }

  /** Admits a command, unless its key says that it has taken effect. Returns the id of what it made. */
  once(command: Keyed, effect: Effect): Promise<string> {
    if (this.closed) return Promise.reject(this.closed);
    return this.admission(() => {
      if (this.closed) throw this.closed;
      // The key comes first: a repeat that was refused for a full disk would be sent anew, and take effect twice.
      return this.host.receipts.once(this.id, command, async (receiptFor) => {
        await this.runner.recover();
        return effect(receiptFor);
      });
    });
  }

  /** Admits a command that makes nothing new. */
  async change(command: Keyed, effect: (receipt: Receipt | undefined) => Promise<void>): Promise<void> {
    await this.once(command, async (receiptFor) => {
      await effect(receiptFor(""));
      return "";
    });
  }

  /** Admits work that is safe to repeat. */
  async admit<Value>(action: () => Promise<Value>): Promise<Value> {
    const outcome = Promise.withResolvers<Value>();
    await this.change(UNKEYED, async () => outcome.resolve(await action()));
    return outcome.promise;
  }

  /** For an admitted command. */
  async wake(): Promise<Tenure> {
    await this.checkDirectory();
    return this.runner.wake();
  }

  /** Unloads the agent, before a change that it could not be told of. For an admitted command. */
  async vacate(): Promise<void> {
    if (this.runner.run || this.ledger.state.shells.length > 0) throw busy();
    await this.runner.unload();
    await this.runner.recover();
  }

  /** The directory can vanish or change, and the server can be started with other workspaces, at any time. */
  async checkDirectory(): Promise<string> {
    const { directories, agents } = this.environment;
    const { session, state } = this.ledger;
    const before = { problem: this.directoryProblem, trust: this.trust };
    try {
      const real = await directories.resolve(session.cwd);
      this.directoryProblem = null;
      return real;
    } catch (error) {
      // Guests read this too, so it does not list the workspaces.
      const advice = "It is missing, or outside the server's workspaces. The owner can move the session to another.";
      this.directoryProblem = `This session cannot run in its directory, ${session.cwd}. ${advice}`;
      throw new PierError("bad_directory", this.directoryProblem, { cause: error });
    } finally {
      if (!this.runner.tenure) this.trust = this.directoryProblem ? null : agents.trust(session.cwd, state.trusted);
      if (this.directoryProblem !== before.problem || this.trust !== before.trust) this.changed();
    }
  }

  /** Ends the run and the agent, and then removes the session from the store. */
  delete(receipt: Receipt | undefined): Promise<void> {
    return this.admission(async () => {
      if (this.closed) throw this.closed;
      if (this.runner.run) await this.runner.abort(this.runner.run).catch(() => {});
      await this.runner.unload();
      await this.environment.store.delete(this.id, receipt).catch(storageFailed);
      this.refuse(noSuchSession(this.id));
      this.gallery.announceDeletion();
      this.stage.tap.tell({ type: "over", code: "not_found", message: "The session was deleted." });
      await this.runner.drain();
      this.broadcaster.finish();
    });
  }

  /** Frees the agent's memory unless it is at work, or waits for an answer. Viewers see no change. */
  rest(): Promise<void> {
    return this.admission(async () => {
      const engaged = this.runner.run || this.ledger.state.shells.length > 0 || this.stage.dialogs.waiting;
      if (!engaged && this.runner.tenure?.agent.idle) await this.runner.unload();
    });
  }

  async close(deadline: Promise<void>): Promise<void> {
    this.closed ??= shuttingDown();
    // A command that holds the line may be waiting, inside an extension's hook, for an answer.
    void deadline.then(() => this.stage.dialogs.shut());
    await this.admission(() => this.runner.drain(deadline));
    this.stage.tap.tell({ type: "over", code: this.closed.code, message: this.closed.message });
    this.broadcaster.finish();
  }

  /** For a session that this process no longer owns. */
  evict(reason: PierError): void {
    this.refuse(reason);
    this.runner.evict(reason);
    this.stage.tap.tell({ type: "over", code: reason.code, message: reason.message });
    this.broadcaster.finish();
  }

  private refuse(reason: PierError): void {
    this.closed = reason;
    this.ledger.fence(reason);
  }

  private async branchOut(point: ForkPoint | undefined): Promise<Agent> {
    const { id, agent } = await this.host.branchOut(this.id, point);
    this.gallery.announceMove(id);
    this.stage.tap.tell({ type: "moved", to: id });
    return agent;
  }

  private changed(): void {
    this.broadcaster.changed();
    this.host.setWaiting(this.id, this.stage.dialogs.waiting);
  }

  /** One synchronous step: the items are added, the head moves, and the live items that they replace go. */
  private committed(change: Change): void {
    for (const { item } of change.entries ?? []) {
      if (item?.replaces) this.stage.remove(item.replaces);
    }
    this.stage.tap.committed(change, this.ledger.state.run);
    this.runner.committed(change);
    this.stage.dialogs.release((tool) => this.ledger.needsApproval(tool));
    this.broadcaster.changed();
    this.host.committed(this.id, change);
    if (chatNeedsAttention(this.ledger.state)) this.environment.chat?.attend(this.id);
  }

  private scene(): Scene {
    const { state, queue, page, session, approvals } = this.ledger;
    const { activity, live, dialogs } = this.stage;
    const { run, cut, problem } = this.runner;
    const working = state.run?.task.type === "compact" ? "compacting" : "running";
    return {
      page,
      live,
      state: {
        session: this.id,
        head: state.head,
        branch: state.branch,
        name: state.name,
        preview: state.preview,
        cwd: session.cwd,
        archived: state.archived,
        phase: activity?.phase ?? (run ? working : "idle"),
        run,
        retry: activity?.phase === "retrying" ? activity.retry : null,
        model: state.model,
        thinkingLevel: state.thinkingLevel,
        usage: state.usage,
        contextTokens: state.contextTokens,
        queue: queue.map(({ started, ...entry }) => ({ ...entry, handed: this.runner.isHanded(entry.id) })),
        paused: state.paused ?? (cut ? "interrupted" : null),
        dialogs: dialogs.shown,
        approvals,
        allowedTools: [...state.allowedTools],
        spendingCap: state.spendingCap,
        trust: this.trust,
        undelivered: state.chat?.undelivered ?? 0,
        problem: problem ?? this.directoryProblem,
        problemCode: problem ? "storage_failed" : this.directoryProblem && "bad_directory",
      },
    };
  }
}

export function busy(): PierError {
  return new PierError("busy", "The agent is running. Wait for it, or stop it first.");
}

export function noSuchSession(id: string): PierError {
  return new PierError("not_found", `There is no session ${JSON.stringify(id)}. List the sessions to see their ids.`);
}
