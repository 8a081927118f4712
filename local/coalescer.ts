/** Turns many requests for an action into one run of it. The server and the web app both use this. */

export interface Timers {
  now(): number;
  /** Returns a function that cancels the timer. */
  after(ms: number, action: () => void): () => void;
}

/** The timers that browsers and Node both have. */
export const STANDARD_TIMERS: Timers = {
  now: () => performance.now(),
  after(ms, action) {
    const timer = setTimeout(action, ms);
    return () => clearTimeout(timer);
  },
};

export class Coalescer {
  private timer: { dueAt: number; cancel(): void } | undefined;
  private lastRunAt = Number.NEGATIVE_INFINITY;

  /** @param action Returns false if it found nothing to do. Such a run does not restart the throttling interval. */
  constructor(
    private readonly timers: Timers,
    private readonly action: () => unknown,
  ) {}

  /** Whether a run has been asked for and has not happened yet. */
  get pending(): boolean {
    return this.timer !== undefined;
  }

  /** Runs the action after `ms`, unless a run is already due sooner. It never runs within this call. */
  schedule(ms: number): void {
    const dueAt = this.timers.now() + ms;
    if (this.timer && this.timer.dueAt <= dueAt) return;
    this.cancel();
    this.timer = { dueAt, cancel: this.timers.after(ms, () => this.run()) };
  }

  /** Runs the action at once if `intervalMs` has passed since its last run, or else when the interval is over. */
  throttle(intervalMs: number): void {
    if (this.timer) return;
    const wait = this.remaining(intervalMs);
    if (wait === 0) this.run();
    else this.schedule(wait);
  }

  /** How much of `intervalMs` is left since the last run. At most `intervalMs`, even if the clock was set back. */
  remaining(intervalMs: number): number {
    return Math.min(intervalMs, Math.max(0, this.lastRunAt + intervalMs - this.timers.now()));
  }

  /** Runs the action now, if a run is pending. */
  flush(): void {
    if (this.timer) this.run();
  }

  cancel(): void {
    this.timer?.cancel();
    this.timer = undefined;
  }

  private run(): void {
    this.cancel();
    const startedAt = this.timers.now();
    if (this.action() !== false) this.lastRunAt = startedAt;
  }
}
