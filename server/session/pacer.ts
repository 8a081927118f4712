/**
 * Says how long progress is gathered.
 *
 * Writes to sockets are the cost of fan-out, and all sessions share one thread. So the window widens with the viewers of
 * all the sessions that are streaming, and stays near zero while there are few.
 */

const GATHER_MS_PER_VIEWER = 0.25;
/** Up to here, a reader does not notice. */
const SMOOTH_MS = 35;
/** Past that, it widens only so that writing takes no more than about a third of the time. */
const CROWD_MS_PER_VIEWER = 0.045;
/** A session with few viewers would save little by waiting for another's crowd. */
const MOST_MS_PER_OWN_VIEWER = 2;

/** A session counts as streaming until the period after the one in which it last sent progress. */
const PERIOD_MS = 250;

/** @param all The viewers of all the sessions that are streaming. */
export function gatherMs(own: number, all = own): number {
  const smooth = Math.min(all * GATHER_MS_PER_VIEWER, SMOOTH_MS);
  const crowded = Math.min(all * CROWD_MS_PER_VIEWER, own * MOST_MS_PER_OWN_VIEWER);
  return Math.floor(Math.max(1, smooth, crowded));
}

export class Pacer {
  private readonly counted = new Set<string>();
  private periodStart = 0;
  private viewers = { before: 0, now: 0 };

  /** For a session that has progress to send. */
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
