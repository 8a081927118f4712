/**
 * A session in memory, as the registry holds it. This class builds the session's parts, connects them and ends them.
 */

import type { PierError } from "../../protocol/errors.ts";
import type { Actor } from "../../protocol/people.ts";
import { settlesWithin } from "../common/clock.ts";
import { noSuchSession, shuttingDown, storageFailed } from "../common/errors.ts";
import type { OwnerLimits } from "../common/owner-limits.ts";
import type { ForkPoint } from "../common/port/to-agent.ts";
import { OWNER_TOKEN } from "../common/scope.ts";
import type { Change, Receipt, StoredSession } from "../common/state.ts";
import type { Receipts } from "../store/receipts.ts";
import { superseded } from "../store/store.ts";
import { Admission } from "./commands/admission.ts";
import type { Parts } from "./commands/parts.ts";
import type { Deps, LiveStatus } from "./deps.ts";
import { SessionDirectory } from "./directory.ts";
import { Broadcaster } from "./live/broadcaster.ts";
import { Holder } from "./live/holder.ts";
import { LiveState } from "./live/live-state.ts";
import type { Pacer } from "./live/pacer.ts";
import type { RecentItems } from "./live/recent-items.ts";
import { Room } from "./live/room.ts";
import { findSession } from "./queries/history.ts";
import { Waiters } from "./results/waiters.ts";
import { Runner } from "./run/runner.ts";
import type { RunState } from "./run/states.ts";
import { Session } from "./session.ts";
import { snapshotOf } from "./snapshot.ts";
import { readPage, StoredState } from "./stored-state.ts";

/** A revision is the session's epoch times this number, plus a count of broadcasts. */
const REVISIONS_PER_EPOCH = 2 ** 32;

/** How long a session that has lost its rights gets to stop in good order. */
const STOP_PATIENCE_MS = 300;

export type LoadMode =
  /** A server outside a cluster claims a session only at the first write, so that reading a session writes nothing. */
  | { type: "lazy" }
  | { type: "owned"; epoch: number }
  /** Another node may own the session, so this copy refuses every change. */
  | { type: "reading" };

export interface SessionHost {
  deps: Deps;
  receipts: Receipts;
  pacer: Pacer;
  committed(session: string, change: Change): void;
  /** Reports the session's status, which is not stored but which the session list may show. */
  statusChanged(session: string, status: Status): void;
  /** Makes a session on an extension's behalf, loads its agent, and resolves with its id. */
  createSession(source: string, point: ForkPoint | undefined): Promise<string>;
}

export interface Status extends LiveStatus {
  run: RunState;
}

export class HostedSession {
  readonly session: Session;
  private readonly parts: Parts;
  private readonly admission: Admission;
  private readonly broadcaster: Broadcaster;
  private lastCommitAt = 0;

  private constructor(
    private readonly host: SessionHost,
    record: StoredSession,
    page: RecentItems,
    limits: OwnerLimits | undefined,
    private readonly mode: LoadMode,
  ) {
    const { deps, pacer, receipts } = host;
    const { id } = record;
    const listener = {
      changed: () => this.changed(),
      isAgentLoaded: () => this.parts.runner.handle !== undefined,
      createSession: (point: ForkPoint | undefined) => this.createSession(point),
      idleSince: () => (this.isAgentInUse() || !this.admission.idle ? undefined : this.lastCommitAt),
      unloadIfIdle: () => this.unloadAgentIfIdle(false),
    };
    // Start from the epoch that a write would claim, so that every revision is higher than the previous owner's.
    const revision = (record.epoch + 1) * REVISIONS_PER_EPOCH;
    const resynced = (): void => deps.meter.count("resyncs");
    this.broadcaster = new Broadcaster(deps.clock, () => snapshotOf(this.parts), revision, pacer, resynced);

    const epoch = mode.type === "owned" ? mode.epoch : undefined;
    const stored = new StoredState(deps, record, page, limits, (change) => this.committed(change), epoch);
    const live = new LiveState(deps, id, this.broadcaster, listener.changed);
    const directory = new SessionDirectory(deps, stored, listener);
    const runner = new Runner(deps, stored, live, directory, listener, record.aliveAt);
    const holder = new Holder(deps.clock, live, listener.changed);
    this.parts = { id, deps, stored, live, directory, runner, holder, waiters: new Waiters(deps.clock) };
    this.admission = new Admission(this.parts, receipts);
    const room = new Room(deps.clock, id, this.broadcaster, {
      values: [live.display.panel, live.display.notifications],
    });
    this.session = new Session(this.parts, this.admission, receipts, room);
  }

  /** Reads a session without loading its agent, and closes a run that a crash left open. */
  static async load(host: SessionHost, id: string, mode: LoadMode): Promise<HostedSession> {
    const record = await findSession(host.deps.store, id);
    const page = await readPage(host.deps, id, record.state.head);
    const limits = record.user === OWNER_TOKEN ? undefined : await host.deps.limitsOf(record.user);
    const hosted = new HostedSession(host, record, page, limits, mode);
    const { live, runner, directory } = hosted.parts;
    if (mode.type === "reading") hosted.refuse(superseded());
    await live.display.restore(host.deps.store);
    // The session stays readable if recovery or the directory check fails. The failure is shown in `problem`.
    await Promise.allSettled([mode.type !== "reading" && runner.recover(), directory.refresh()]);
    hosted.broadcaster.finish();
    return hosted;
  }

  /** Whether nothing would be lost by dropping this object, apart from its viewers. */
  get unloadable(): boolean {
    const { live, runner, holder } = this.parts;
    if (holder.status) return false;
    return !live.events.listened && !runner.handle && runner.state === "idle" && live.terminals.length === 0;
  }

  /** Loads this session's agent, just after an extension of the session `madeBy` has created this session. */
  async loadAgentBeside(madeBy: string): Promise<void> {
    await this.admission.run((admitted) => admitted.loadAgent(madeBy));
  }

  /**
   * Frees the agent's memory, unless the agent is in use or has a process at work.
   * @param watched Somebody is watching, which also keeps an agent whose extensions hold state.
   */
  async unloadAgentIfIdle(watched: boolean): Promise<void> {
    const { runner } = this.parts;
    const { handle } = runner;
    if (!handle?.isOpen || this.isAgentInUse()) return;
    const status = await handle.request("status", {}).catch(() => undefined);
    if (!status?.idle || status.working || (watched && status.stateful)) return;
    await this.admission.betweenCommands(async () => {
      if (runner.handle === handle && !this.isAgentInUse()) await runner.unloadAgent();
    });
  }

  /**
   * Has the session obey its owner's new limits. If it may no longer run, or if `stop` says so, this ends whatever is at
   * work in it.
   */
  async applyLimits(by: Actor, stop: boolean): Promise<void> {
    const { id, runner, directory, stored, deps } = this.parts;
    runner.handle?.sendPolicy();
    this.changed();
    await directory.check().catch(() => {});
    if (stored.state.hold || (!stop && directory.problem === null)) return;

    const stopping = this.stopWork(by);
    const unloading = this.admission.betweenCommands(async () => {
      // The commands that were waiting may have started more.
      await Promise.all([stopping, this.stopWork(by)]);
      await runner.unloadAgent();
    });
    await settlesWithin(deps.clock, STOP_PATIENCE_MS, unloading);
    // This ends the terminals, and the sandbox with all that is left in it.
    deps.directoryHooks.sessionEnded(id, directory.root, false);
    await unloading;
  }

  /** Ends the run and the agent, and then removes the session from the store. */
  async delete(receipt: Receipt | undefined): Promise<void> {
    // Before it interrupts anything, so that a shutdown's grace period is not cut short for nothing.
    this.admission.assertOpen();
    const { id, runner, live, deps } = this.parts;
    return this.admission.urgently(Promise.resolve(), noSuchSession(id), async () => {
      this.admission.assertOpen();
      if (runner.run) await runner.abort(runner.run).catch(() => {});
      await runner.unloadAgent();
      await this.removeOutputFiles();
      await deps.store.delete(id, receipt).catch(storageFailed);
      this.refuse(noSuchSession(id));
      this.session.room.announceDeletion();
      await deps.transcripts
        .removeWorkingCopy(id)
        .catch((err: unknown) => deps.log.warn({ session: id, err }, "could not remove a session's working copy"));
      live.events.emit({ type: "over", code: "not_found", message: "The session was deleted." });
      await runner.drain();
      deps.directoryHooks.sessionEnded(id, this.parts.directory.root, true);
      this.broadcaster.finish();
    });
  }

  /** For a shutdown. Refuses new commands, and gives the run until `deadline` to finish. */
  async close(deadline: Promise<void>): Promise<void> {
    const { runner, live } = this.parts;
    const reason = this.admission.refused ?? shuttingDown();
    this.admission.refuse(reason);
    this.parts.holder.end(reason);
    // The admitted command may be stuck in an extension's hook that waits for an answer to a dialog.
    void deadline.then(() => live.dialogs.shut());
    await this.admission.urgently(deadline, reason, () => runner.drain(deadline));
    this.finish(reason);
  }

  /** For a session that this process no longer owns. Stops the run at once, and stores nothing more. */
  halt(reason: PierError): void {
    this.refuse(reason);
    this.parts.runner.halt(reason);
    this.finish(reason);
  }

  private async stopWork(by: Actor): Promise<void> {
    const { runner, stored } = this.parts;
    const shells = stored.state.shells.map((shell) => this.session.abortShell(shell));
    await Promise.allSettled([runner.run && runner.abort(runner.run, by), ...shells]);
  }

  private async removeOutputFiles(): Promise<void> {
    const { id, stored, deps } = this.parts;
    // The entries of a sandbox, or of a member's imported file, could name another session's files.
    if (stored.state.sandbox || stored.limits?.hasHost === false) return;
    await deps.transcripts
      .removeOutputFiles(stored.session, deps.store.entries(id))
      .catch((err: unknown) => deps.log.warn({ session: id, err }, "could not remove a session's tool output"));
  }

  private isAgentInUse(): boolean {
    const { runner, stored, live } = this.parts;
    const asked = (runner.handle?.unanswered ?? 0) > 0;
    return asked || runner.run !== null || stored.state.shells.length > 0 || live.dialogs.waiting;
  }

  private finish({ code, message }: PierError): void {
    const { id, live, deps, directory } = this.parts;
    live.events.emit({ type: "over", code, message });
    deps.directoryHooks.sessionEnded(id, directory.root, false);
    this.broadcaster.finish();
  }

  private refuse(reason: PierError): void {
    this.admission.refuse(reason);
    this.parts.holder.end(reason);
    this.parts.stored.fence(reason);
  }

  private async createSession(point: ForkPoint | undefined): Promise<string> {
    const id = await this.host.createSession(this.parts.id, point);
    this.session.room.announceMove(id);
    this.parts.live.events.emit({ type: "moved", to: id });
    return id;
  }

  private changed(): void {
    const { id, runner, live, holder } = this.parts;
    // A copy must not use up a revision that the owner may give to a command, which the copy would then seem to show.
    if (this.mode.type !== "reading") this.broadcaster.changed();
    const status = { run: runner.state, runsInTerminal: holder.run !== null, waiting: live.dialogs.waiting };
    this.parts.waiters.changed();
    // A copy that may not write is not the registry's copy of the session, so it must not report a status.
    if (!this.parts.stored.isFenced) this.host.statusChanged(id, status);
  }

  /**
   * Adding the items, moving the head and removing the live items that they replace all happen in one synchronous step.
   */
  private committed(change: Change): void {
    const { id, stored, live, runner, holder, deps } = this.parts;
    for (const { item } of change.entries ?? []) {
      if (item?.replaces) live.items.remove(item.replaces);
    }
    this.lastCommitAt = deps.clock.now();
    live.events.committed(change, stored.state.run);
    runner.committed(change);
    holder.wake();
    live.dialogs.release((tool) => stored.needsApproval(tool));
    this.changed();
    this.host.committed(id, change);
    deps.hooks.stateChanged(id, stored.state);
  }
}
