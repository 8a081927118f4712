/** Time and timers. They go through a `Clock`, so that a test can control them. */

import type { Log } from "./log.ts";

export type Cancel = () => void;

export interface Clock {
  now(): number;
  after(ms: number, action: () => void): Cancel;
}

/** An error from one session's timer is only logged. Uncaught, it would end the process and every other session. */
export function systemClock(log: Log): Clock {
  return {
    now: () => Date.now(),
    after(ms: number, action: () => void): Cancel {
      const timer = setTimeout(() => {
        try {
          action();
        } catch (error) {
          log.error({ err: error }, "a timer failed");
        }
      }, ms);
      return () => clearTimeout(timer);
    },
  };
}

/** Waits for `work` to resolve or reject, but no longer than `ms`. Resolves with true if `work` settled in time. */
export function settlesWithin(clock: Clock, ms: number, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const cancel = clock.after(ms, () => resolve(false));
    const settled = (): void => {
      cancel();
      resolve(true);
    };
    work.then(settled, settled);
  });
}

/** Waits for `work`, but resolves as soon as `signal` is aborted. */
export function untilAborted(work: Promise<void>, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const stopWaiting = (): void => resolve();
    if (signal.aborted) stopWaiting();
    signal.addEventListener("abort", stopWaiting);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", stopWaiting));
  });
}

/** Resolves after `ms`, or as soon as `signal` is aborted. */
export function sleep(clock: Clock, ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      cancel();
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const cancel = clock.after(signal.aborted ? 0 : ms, wake);
    signal.addEventListener("abort", wake);
  });
}

/**
 * Waits for the next turn of the event loop, so that other work can run. Awaiting a SQLite query does not do that,
 * because SQLite answers within the same turn.
 */
export function nextTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}

/** A longer wait would overflow a timer, which would then fire at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;
