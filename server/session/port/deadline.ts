/** The time limit on a request to an agent or a job. */

import type { Cancel, Clock } from "../../common/clock.ts";
import { AgentFailure } from "../../common/port/port.ts";

export const DEADLINE_MS = 120_000;

/** Time is counted in steps and not read from the clock, so that the server's own sleep does not count. */
const STEP_MS = 5000;

export class Deadline {
  private elapsedMs = 0;
  private cancelStep: Cancel;

  /** @param excused Says that the agent is waiting for the server or for a person. That time does not count. */
  constructor(
    private readonly clock: Clock,
    private readonly excused: () => boolean,
    private readonly passed: (reason: AgentFailure) => void,
  ) {
    this.cancelStep = clock.after(STEP_MS, () => this.step());
  }

  restart(): void {
    this.elapsedMs = 0;
  }

  cancel(): void {
    this.cancelStep();
  }

  private step(): void {
    if (!this.excused()) this.elapsedMs += STEP_MS;
    if (this.elapsedMs < DEADLINE_MS) this.cancelStep = this.clock.after(STEP_MS, () => this.step());
    else this.passed(new AgentFailure(`The agent did not answer within ${DEADLINE_MS / 1000} seconds.`));
  }
}
