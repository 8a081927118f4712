/** Resumes interrupted runs automatically, if the server is set up to do so and the interruption was recent. */

import { Coalescer } from "../../../local/coalescer.ts";
import type { Change } from "../../common/state.ts";
import type { Deps } from "../deps.ts";
import { OwnedElsewhere } from "./ownership.ts";

/**
 * How often runs are marked as alive, and so how precisely the time of a crash is known. The last write is not enough,
 * since a run can spend a long time in a slow tool without writing.
 */
const MARK_MS = 5000;

export class AutoResume {
  /** Resolves once this server has tried to resume each run that the previous process left. */
  starting = Promise.resolve();
  /** How recent an interruption must be. Undefined before `start`, and always if runs are not to be resumed. */
  withinMs: number | undefined;
  private readonly marks: Coalescer;
  private closed = false;

  constructor(
    private readonly deps: Deps,
    private readonly sessions: {
      /** The ids of the sessions that this process is running. */
      running(): string[];
      /** Resumes a session if it was interrupted at `since` or later. */
      resume(session: string, since: number): Promise<void>;
    },
  ) {
    this.marks = new Coalescer(deps.clock, () => this.markAlive());
  }

  start(withinMs: number): Promise<void> {
    this.withinMs = withinMs;
    const { store, clock } = this.deps;
    this.starting = store.interruptedSince(clock.now() - withinMs).then(async (sessions) => {
      await Promise.all(sessions.map((session) => this.attempt(session)));
    });
    return this.starting;
  }

  committed(session: string, { state }: Change): void {
    if (state?.interruption) void this.attempt(session);
    if (state?.run && !this.closed) this.marks.schedule(MARK_MS);
  }

  close(): void {
    this.closed = true;
    this.marks.cancel();
  }

  async attempt(session: string): Promise<void> {
    if (this.withinMs === undefined || this.closed) return;
    const { clock, log } = this.deps;
    await this.sessions.resume(session, clock.now() - this.withinMs).catch((error: unknown) => {
      if (error instanceof OwnedElsewhere) return;
      log.warn({ session, err: error }, "could not resume an interrupted run");
    });
  }

  /** Records that the runs are alive. This is done even if this server resumes nothing, since the next server may. */
  private markAlive(): void {
    const running = this.sessions.running();
    if (running.length === 0) return;
    // If this write fails, a later interruption looks older than it is. At worst, a person has to resume the run.
    this.deps.store.markAlive(running, this.deps.clock.now()).catch(() => {});
    this.marks.schedule(MARK_MS);
  }
}
