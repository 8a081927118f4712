/** Those who wait for something to become true of a session. */

import { type Clock, settlesWithin } from "../../common/clock.ts";

export class Waiters {
  private readonly checks = new Set<() => void>();

  constructor(private readonly clock: Clock) {}

  /** Resolves when `holds` is true, or after `ms`. `holds` is called at every change, so it must be quick. */
  async until(holds: () => boolean, ms: number): Promise<void> {
    if (ms <= 0 || holds()) return;
    const reached = Promise.withResolvers<void>();
    const check = (): void => {
      if (holds()) reached.resolve();
    };
    this.checks.add(check);
    await settlesWithin(this.clock, ms, reached.promise);
    this.checks.delete(check);
  }

  changed(): void {
    for (const check of this.checks) check();
  }
}
