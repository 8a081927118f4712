/** The time limits of workers, in milliseconds. */
export const WORKER_TIMING = {
  /** How often the server asks each worker whether it is well. */
  pingMs: 500,
  /** A session whose tool blocks a shared worker for this long gets a worker of its own. */
  slowToolMs: 2000,
  /**
   * How long the shared workers must be crowded before another is started. Loading pi takes a core for over a second,
   * which would only make a short burst worse.
   */
  crowdedMs: 3000,
  /** A shared worker whose thread or file work is stuck for this long takes no new sessions. */
  stalledMs: 5000,
  /** A worker that is stuck for this long is killed. */
  blockedMs: 60_000,
  /** How long an ending worker that is still well may take, for example to save a token that it is refreshing. */
  endMs: 10_000,
  /** The same for one that no longer answers. */
  endBlockedMs: 1000,
  /** How long a worker outlives a server that was killed. */
  orphanMs: 1500,
  /** How long a shared worker, other than the first, stays without sessions. */
  emptyMs: 60_000,
};
