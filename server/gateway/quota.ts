/** How much one connection may ask for. */

import { PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Clock } from "../session/environment.ts";

export type RequestId = number | string | symbol;

export class Quota {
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

  /** Counts one message against the rate, and says whether it is within it. */
  spend(): boolean {
    const now = this.clock.now();
    const earned = (Math.max(0, now - this.creditedAt) * LIMITS.requestsPerSecond) / 1000;
    this.credit = Math.min(this.credit + earned, LIMITS.requestBurst);
    this.creditedAt = now;
    if (this.credit < 1) return false;
    this.credit--;
    return true;
  }

  /** Throws for a request that is past a limit. One that is `paced` by the client's reading has no rate. */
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
