/** How much one connection may ask for. */

import { PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Clock } from "../common/clock.ts";

export type RequestId = number | string | symbol;

export class RateLimit {
  /** The size of each request under way, by its id. */
  private readonly inFlight = new Map<RequestId, number>();
  private bytes = 0;
  private credit: number = LIMITS.requestBurst;
  private creditedAt: number;

  constructor(private readonly clock: Clock) {
    this.creditedAt = clock.now();
  }

  isUnderWay(id: RequestId): boolean {
    return this.inFlight.has(id);
  }

  /** Counts one message against the rate, and returns whether the message is allowed. */
  spend(): boolean {
    const now = this.clock.now();
    const earned = (Math.max(0, now - this.creditedAt) * LIMITS.requestsPerSecond) / 1000;
    this.credit = Math.min(this.credit + earned, LIMITS.requestBurst);
    this.creditedAt = now;
    if (this.credit < 1) return false;
    this.credit--;
    return true;
  }

  /**
   * Throws if the request is over a limit. A `paced` request is exempt from the rate: the client's reading slows it.
   */
  begin(id: RequestId, bytes: number, paced: boolean): void {
    if (this.inFlight.size >= LIMITS.requestsInFlight || this.bytes + bytes > LIMITS.bytesInFlight) {
      const limit = `${LIMITS.requestsInFlight} requests, or ${LIMITS.bytesInFlight} bytes of them,`;
      throw new PierError("too_many_requests", `At most ${limit} may be under way. Wait for some answers.`);
    }
    if (!paced && !this.spend()) {
      throw new PierError("rate_limited", `Send at most ${LIMITS.requestsPerSecond} requests a second.`);
    }
    this.inFlight.set(id, bytes);
    this.bytes += bytes;
  }

  end(id: RequestId): void {
    this.bytes -= this.inFlight.get(id) ?? 0;
    this.inFlight.delete(id);
  }
}
