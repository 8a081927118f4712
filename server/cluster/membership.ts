/**
 * This node's lease.
 *
 * The node counts it as lost well before the database does, going by when it sent the last renewal that succeeded. So
 * its runs have stopped by the time that another node may take them over.
 */

import { type Cancel, type Environment, newId } from "../session/environment.ts";
import type { Leases } from "../store/leases.ts";

/** As a share of the lease. */
const GIVE_UP_AFTER = 0.75;

export class Membership {
  /** Undefined while it has no lease. */
  id: string | undefined;
  /** Whether the last attempt to reach the database succeeded. */
  inTouch = false;
  private cancelRenewal: Cancel | undefined;
  private cancelDeadline: Cancel | undefined;
  private closed = false;

  /** @param changed Called in the very step in which the lease is gained or lost. */
  constructor(
    private readonly leases: Leases,
    private readonly timing: { leaseMs: number; heartbeatMs: number },
    private readonly environment: Pick<Environment, "clock" | "log">,
    private readonly changed: () => void,
  ) {}

  async start(): Promise<void> {
    await this.renew();
    this.renewLater();
  }

  async close(): Promise<void> {
    this.closed = true;
    this.cancelRenewal?.();
    this.cancelDeadline?.();
    const { id } = this;
    this.id = undefined;
    // If this fails, the lease ends by itself.
    if (id) await this.leases.resign(id).catch(() => {});
  }

  private renewLater(): void {
    if (this.closed) return;
    this.cancelRenewal = this.environment.clock.after(this.timing.heartbeatMs, async () => {
      await this.renew().catch((err: unknown) => {
        if (this.inTouch) this.environment.log.warn({ err }, "lost PostgreSQL");
        this.inTouch = false;
      });
      this.renewLater();
    });
  }

  private async renew(): Promise<void> {
    const { id: held } = this;
    const { leaseMs } = this.timing;
    const id = held ?? newId();
    const sentAt = performance.now();
    if (held && !(await this.leases.renew(held, leaseMs))) return this.lose();
    if (!held) await this.leases.register(id, leaseMs);
    // It may have been given up while the answer was on its way.
    if (this.closed || this.id !== held) return;

    this.cancelDeadline?.();
    this.cancelDeadline = this.environment.clock.after(sentAt + leaseMs * GIVE_UP_AFTER - performance.now(), () =>
      this.lose(),
    );
    [this.id, this.inTouch] = [id, true];
    if (!held) this.changed();
  }

  private lose(): void {
    if (!this.id) return;
    this.environment.log.warn({}, "lost this node's lease, and stopped its runs");
    this.cancelDeadline?.();
    [this.id, this.inTouch] = [undefined, false];
    this.changed();
  }
}
