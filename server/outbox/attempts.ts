/** One attempt to deliver a stored message. Chat replies and notifications are both sent this way. */

import { messageOf } from "../../protocol/errors.ts";
import { firstBytes } from "../../protocol/text.ts";
import { type Clock, sleep } from "../common/clock.ts";
import type { ChatRecord } from "../common/state.ts";
import type { Session } from "../session/index.ts";
import { RetryLater, UndeliverableError } from "./errors.ts";

const LONGEST_DELAY_MS = 5 * 60_000;
/** The longest that a receiver can ask to be left alone. */
const LONGEST_WAIT_MS = 60 * 60_000;
const SEND_TIMEOUT_MS = 30_000;

export interface RetryPolicy {
  attempts: number;
  /** Each later delay is twice as long. */
  firstDelayMs: number;
}

/** Keeps trying for about half an hour. */
export const DEFAULT_RETRIES: RetryPolicy = { attempts: 15, firstDelayMs: 1000 };

export interface Pending {
  attempts: number;
  dueAt: number;
}

/** `record` is the message's record with this attempt counted. The caller stores what has become of it. */
export type Outcome<Value, Answer> = { record: ChatRecord<Value> } & (
  | { type: "sent"; answer: Answer }
  | { type: "later"; error: string; dueAt: number }
  | { type: "failed"; error: string }
  | { type: "stopped" }
);

export class Attempts {
  /** @param stopping Aborts every wait, and every send that honours its signal. */
  constructor(
    private readonly clock: Clock,
    private readonly policy: RetryPolicy,
    private readonly stopping: AbortSignal,
  ) {}

  /** Resolves early when the server stops. */
  async untilDue({ dueAt }: Pending): Promise<void> {
    const waitMs = dueAt - this.clock.now();
    // The limit also guards against a time that was stored before the clock was set back.
    if (waitMs > 0) await sleep(this.clock, Math.min(waitMs, LONGEST_WAIT_MS), this.stopping);
  }

  async make<Value extends Pending, Answer>(
    session: Session,
    stored: ChatRecord<Value>,
    send: (signal: AbortSignal) => Promise<Answer>,
  ): Promise<Outcome<Value, Answer>> {
    const attempts = stored.value.attempts + 1;
    const record = { ...stored, value: { ...stored.value, attempts } };
    // Only the session's owner can store the attempt, so no other process is sending this message.
    await session.storeRecords(() => ({ records: { put: [record] }, background: true }));
    try {
      return { type: "sent", record, answer: await this.withTimeout(send) };
    } catch (cause) {
      if (this.stopping.aborted) return { type: "stopped", record };
      const error = firstBytes(messageOf(cause), 1000);
      if (cause instanceof UndeliverableError || attempts >= this.policy.attempts)
        return { type: "failed", record, error };
      return { type: "later", record, error, dueAt: Math.round(this.clock.now() + this.delayAfter(attempts, cause)) };
    }
  }

  private delayAfter(attempts: number, cause: unknown): number {
    const doubled = Math.min(this.policy.firstDelayMs * 2 ** (attempts - 1), LONGEST_DELAY_MS);
    const askedFor = cause instanceof RetryLater ? cause.afterMs : 0;
    return Math.max(doubled * (0.75 + Math.random() / 4), askedFor);
  }

  private withTimeout<Answer>(send: (signal: AbortSignal) => Promise<Answer>): Promise<Answer> {
    const giveUp = new AbortController();
    const signal = AbortSignal.any([giveUp.signal, this.stopping]);
    const timedOut = sleep(this.clock, SEND_TIMEOUT_MS, signal).then(() => {
      throw new Error(`There was no answer within ${SEND_TIMEOUT_MS / 1000} seconds.`);
    });
    return Promise.race([send(signal), timedOut]).finally(() => giveUp.abort());
  }
}
