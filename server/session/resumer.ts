/** Lets interrupted runs go on by themselves, when the server is set up for that and the gap was short. */

import type { Change } from "../store/store.ts";
import type { Cancel, Environment } from "./environment.ts";
import { Elsewhere } from "./tenancy.ts";

/** A run can go a long time without a write, in a slow tool. This is how exactly the moment of a crash is known. */
const MARK_MS = 5000;

export class Resumer {
  /** Resolves once the runs that the previous process left have been taken up. */
  starting = Promise.resolve();
  readonly running = new Set<string>();
  /** Undefined until `start`, and for good if runs are not to be resumed. */
  withinMs: number | undefined;
  private cancelMark: Cancel | undefined;
  private closed = false;

  /** @param resume Resumes a session if it was interrupted at `since` or later. */
  constructor(
    private readonly environment: Environment,
    private readonly resume: (session: string, since: number) => Promise<void>,
  ) {}

  start(withinMs: number): Promise<void> {
    this.withinMs = withinMs;
    const { store, clock } = this.environment;
    this.starting = store.interruptedSince(clock.now() - withinMs).then(async (sessions) => {
      for (const session of sessions) await this.attempt(session);
    });
    return this.starting;
  }

  committed(session: string, { state }: Change): void {
    if (state?.run) this.running.add(session);
    if (state?.run === null) this.running.delete(session);
    if (state?.interruption) void this.attempt(session);
    this.markLater();
  }

  close(): void {
    this.closed = true;
    this.cancelMark?.();
  }

  async attempt(session: string): Promise<void> {
    if (this.withinMs === undefined || this.closed) return;
    const { clock, log } = this.environment;
    await this.resume(session, clock.now() - this.withinMs).catch((error: unknown) => {
      if (error instanceof Elsewhere) return;
      log.warn({ session, err: error }, "could not resume an interrupted run");
    });
  }

  /** Whatever this server's setting is, since the next one's may differ. */
  private markLater(): void {
    if (this.cancelMark || this.closed || this.running.size === 0) return;
    const { store, clock } = this.environment;
    this.cancelMark = clock.after(MARK_MS, () => {
      this.cancelMark = undefined;
      // If this fails, the gap looks longer than it was, which errs towards waiting for a person.
      store.markAlive([...this.running], clock.now()).catch(() => {});
      this.markLater();
    });
  }
}
