/** Keeps one sender at work on each queue of stored messages, and starts it again if the store fails it. */

import { setMaxListeners } from "node:events";
import { PierError } from "../../protocol/errors.ts";
import type { Cancel, Clock } from "../common/clock.ts";
import type { Log } from "../common/log.ts";

const RETRY_MS = { first: 1000, longest: 60_000 };

/** When the server drains: how long a session's last messages get to leave. Its next owner sends the rest. */
export const LAST_SENDS_MS = 2000;

interface Sender {
  /** More work was announced while this sender was running. */
  again: boolean;
  done?: Promise<void>;
}

export class Senders {
  private readonly running = new Map<string, Sender>();
  private readonly retries = new Map<string, Cancel>();
  private readonly controller = new AbortController();
  readonly stopping = this.controller.signal;

  /** @param failure What to log when a sender throws. */
  constructor(
    private readonly deps: { clock: Clock; log: Log },
    private readonly failure: string,
  ) {
    setMaxListeners(0, this.stopping);
  }

  /**
   * Runs `work` now or, if it is running for this queue already, once more afterwards.
   * @param waitMs How long to wait for the next try, if this one fails.
   */
  run(queue: string, work: () => Promise<void>, waitMs = RETRY_MS.first): void {
    if (this.stopping.aborted) return;
    const running = this.running.get(queue);
    if (running) {
      running.again = true;
      return;
    }
    const sender: Sender = { again: true };
    this.running.set(queue, sender);
    sender.done = this.repeat(queue, sender, work).catch((err: unknown) => this.runLater(queue, work, err, waitMs));
  }

  /** Undefined if the queue has no sender at work. */
  done(queue: string): Promise<void> | undefined {
    return this.running.get(queue)?.done;
  }

  stop(): void {
    this.controller.abort();
    for (const cancel of this.retries.values()) cancel();
  }

  private async repeat(queue: string, sender: Sender, work: () => Promise<void>): Promise<void> {
    try {
      while (sender.again && !this.stopping.aborted) {
        sender.again = false;
        await work();
      }
    } finally {
      this.running.delete(queue);
    }
  }

  private runLater(queue: string, work: () => Promise<void>, err: unknown, waitMs: number): void {
    if (isAnothersWork(err) || this.stopping.aborted || this.retries.has(queue)) return;
    this.deps.log.warn({ queue, err }, this.failure);
    const retry = (): void => {
      this.retries.delete(queue);
      this.run(queue, work, Math.min(2 * waitMs, RETRY_MS.longest));
    };
    this.retries.set(queue, this.deps.clock.after(waitMs, retry));
  }
}

/** The session is gone, or this process is no longer responsible for it. */
function isAnothersWork(error: unknown): boolean {
  return error instanceof PierError && ["not_found", "shutting_down", "unavailable"].includes(error.code);
}
