/** Notices when the model's provider has sent nothing for a while, before a reply or in the middle of one. */

import type { Cancel, Clock } from "../../common/clock.ts";

/** Shorter silences are normal, and reporting a silence costs two snapshots. */
const LONG_MS = 10_000;

export class Silence {
  /** When the provider was last asked or heard from. Undefined until the silence has lasted `LONG_MS`. */
  since: number | undefined;
  private lastSignAt = 0;
  private cancelCheck: Cancel | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly changed: () => void,
  ) {}

  /** Measures the silence from now. This is called for every delta, so it reuses a timer that is already set. */
  restart(): void {
    this.lastSignAt = this.clock.now();
    this.cancelCheck ??= this.clock.after(LONG_MS, () => this.check());
    this.report(undefined);
  }

  /** Nothing more is expected from the provider. */
  stop(): void {
    this.cancelCheck?.();
    this.cancelCheck = undefined;
    this.report(undefined);
  }

  private check(): void {
    const remaining = this.lastSignAt + LONG_MS - this.clock.now();
    this.cancelCheck = remaining > 0 ? this.clock.after(remaining, () => this.check()) : undefined;
    if (remaining <= 0) this.report(this.lastSignAt);
  }

  private report(since: number | undefined): void {
    if (since === this.since) return;
    this.since = since;
    this.changed();
  }
}
