/** How a sender tells the outbox what a failure means. Any other error is tried again after the usual delay. */

/** Thrown by `send` when trying again cannot help. */
export class UndeliverableError extends Error {
  override readonly name = "UndeliverableError";
}

/** The receiver has said how long to wait. */
export class RetryLater extends Error {
  constructor(
    message: string,
    readonly afterMs: number,
  ) {
    super(message);
  }
}

/** These statuses mean that the message itself is wrong. After any other, the receiver may recover. */
const HOPELESS_STATUSES = [400, 410, 413, 415, 422];

/** @param retryAfter The header of that name: a number of seconds, or a date. */
export function errorForStatus(receiver: string, status: number, retryAfter: string | null | undefined): Error {
  const message = `${receiver} answered with HTTP status ${status}.`;
  if (HOPELESS_STATUSES.includes(status)) return new UndeliverableError(message);
  const afterMs = /^\d{1,9}$/.test(retryAfter ?? "")
    ? Number(retryAfter) * 1000
    : Date.parse(retryAfter ?? "") - Date.now();
  return afterMs > 0 ? new RetryLater(message, afterMs) : new Error(message);
}
