/** Stores the recovery of an interrupted run, and keeps trying if the store refuses it. */

import { messageOf } from "../../../protocol/errors.ts";
import type { Cancel } from "../../common/clock.ts";
import type { PierEntry } from "../../common/entries.ts";
import type { Deps } from "../deps.ts";
import type { StoredState } from "../stored-state.ts";
import { planRecovery } from "./recovery.ts";

const RETRY_MS = 2000;

export interface RecoveredRunner {
  isInterrupted(): boolean;
  isAgentLoaded(): boolean;
  changed(): void;
}

export class Recoverer {
  /** Why the recovery could not be stored. */
  problem: string | null = null;
  /** Says why the last agent failed. The next recovery stores it. */
  failureNotice: PierEntry | undefined;
  private retries = true;
  private cancelRetry: Cancel | undefined;

  constructor(
    private readonly deps: Deps,
    private readonly stored: StoredState,
    private readonly runner: RecoveredRunner,
    /** When a run was last known to be alive. */
    public aliveAt: number,
  ) {}

  /** Does nothing if there is nothing to recover. */
  async recover(): Promise<void> {
    if (!this.runner.isInterrupted() && !this.failureNotice) return;
    try {
      await this.commit();
      this.report(null);
    } catch (error) {
      this.report(messageOf(error));
      this.cancelRetry?.();
      if (this.retries) this.cancelRetry = this.deps.clock.after(RETRY_MS, () => this.recoverSoon());
      throw error;
    }
  }

  recoverSoon(): void {
    // A failure is shown as the session's problem.
    this.recover().catch(() => {});
  }

  stopRetrying(): void {
    this.retries = false;
    this.cancelRetry?.();
  }

  private async commit(): Promise<void> {
    const { deps, stored, runner } = this;
    let notice: PierEntry | undefined;
    try {
      await stored.commit(() => {
        // Taken here, so that of two recoveries that overlap only one stores it.
        [notice, this.failureNotice] = [this.failureNotice, undefined];
        const cause = notice ? [notice] : [];
        if (runner.isInterrupted()) return planRecovery(deps, stored, this.aliveAt, cause);
        return notice && !runner.isAgentLoaded() ? deps.transcripts.appendEntries(stored.state, [], cause) : undefined;
      });
    } catch (error) {
      // If no run is waiting to be recovered, the notice alone must not keep commands from being admitted.
      if (!runner.isInterrupted()) return;
      this.failureNotice ??= notice;
      throw error;
    }
  }

  private report(problem: string | null): void {
    if (problem === this.problem) return;
    this.problem = problem;
    this.runner.changed();
  }
}
