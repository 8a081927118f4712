/**
 * Decides how long progress is gathered before it is sent.
 *
 * Writing to sockets is the main cost of having many viewers, and all sessions share one thread. So the time grows with
 * the number of viewers of all the sessions that are streaming, and stays near zero while there are few.
 */

const GATHER_MS_PER_VIEWER = 0.27;
/** A reader does not notice a delay up to this long. */
const SMOOTH_MS = 50;
/** Above `SMOOTH_MS`, the time grows only enough to keep writing to about a third of the thread's time. */
const CROWD_MS_PER_VIEWER = 0.045;
/** Limits the time by the session's own viewers. With few viewers, a session would save little by waiting longer. */
const MOST_MS_PER_OWN_VIEWER = 2;

/** A session counts as streaming during the period in which it last sent progress, and during the next period. */
const PERIOD_MS = 250;

/** @param all The number of viewers of all the sessions that are streaming. */
export function gatherMs(own: number, all = own): number {
  const smooth = Math.min(all * GATHER_MS_PER_VIEWER, SMOOTH_MS);
  const crowded = Math.min(all * CROWD_MS_PER_VIEWER, own * MOST_MS_PER_OWN_VIEWER);
  return Math.floor(Math.max(1, smooth, crowded));
}

/** With a shorter time the server would be woken almost as often. With a longer one, writing to sockets dwarfs the saving. */
const AGENT_GATHERS_MS = { least: 10, most: 50 };

/** How long an agent should gather a reply's text, if the server would gather it for `windowMs`. */
export function agentGatherMs(windowMs: number): number {
  return windowMs >= AGENT_GATHERS_MS.least && windowMs <= AGENT_GATHERS_MS.most ? windowMs : 0;
}

/**
 * The least time between two sends. Progress that its sender has `gathered` arrives once in each window. It waits only
 * half of one, so that a late piece does not delay all that follow.
 */
export function spacingMs(windowMs: number, gathered: boolean): number {
  return gathered ? windowMs / 2 : windowMs;
}

export class Pacer {
  private readonly counted = new Set<string>();
  private periodStart = 0;
  private viewers = { before: 0, now: 0 };

  /** Returns how many milliseconds a session should gather progress. Call it when the session has progress to send. */
  windowFor(session: string, viewers: number, now: number): number {
    const elapsed = Math.abs(now - this.periodStart);
    if (elapsed >= PERIOD_MS) {
      this.viewers = { before: elapsed < 2 * PERIOD_MS ? this.viewers.now : 0, now: 0 };
      this.periodStart = now;
      this.counted.clear();
    }
    if (!this.counted.has(session)) this.viewers.now += viewers;
    this.counted.add(session);
    return gatherMs(viewers, Math.max(viewers, this.viewers.before, this.viewers.now));
  }
}
