/**
 * This node's lease.
 *
 * The node treats its lease as lost well before the database does, counting from when it sent the last renewal that
 * succeeded. So the node's runs have stopped by the time that another node may take them over.
 */

import type { Cancel } from "../common/clock.ts";
import { newId } from "../common/ids.ts";
import type { Deps } from "../session/index.ts";
import { MIGRATIONS } from "../store/migrations.ts";
import { isShutOut, nodeId } from "../store/older-nodes.ts";
import type { Leases } from "../store/postgres/leases.ts";
import { OUTDATED } from "./node.ts";

/** The fraction of the lease's length after which the node treats an unrenewed lease as lost. */
const GIVE_UP_AFTER = 0.75;

export class NodeLease {
  /** Undefined while the node has no lease. */
  id: string | undefined;
  /** Whether the last attempt to reach the database succeeded. */
  reachable = false;
  /** A newer release migrated the database while this node had no lease, so this node will not get another lease. */
  outdated = false;
  /** The ids of the latest leases that were asked for. The database may have one that this node has lost or awaits. */
  private asked: string[] = [];
  private cancelRenewal: Cancel | undefined;
  private cancelDeadline: Cancel | undefined;
  private closed = false;

  /** @param changed Called synchronously whenever the lease is gained or lost. */
  constructor(
    private readonly leases: Leases,
    private readonly timing: { leaseMs: number; heartbeatMs: number },
    private readonly deps: Pick<Deps, "clock" | "log">,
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
    this.id = undefined;
    // If this fails, the lease ends by itself.
    if (this.asked.length > 0) await this.leases.resign(this.asked).catch(() => {});
  }

  private renewLater(): void {
    if (this.closed || this.outdated) return;
    this.cancelRenewal = this.deps.clock.after(this.timing.heartbeatMs, async () => {
      await this.renew().catch((err: unknown) => {
        if (this.reachable) this.deps.log.warn({ err }, "lost PostgreSQL");
        this.reachable = false;
        this.outdated = isShutOut(err);
        if (this.outdated) this.deps.log.error({}, OUTDATED);
      });
      this.renewLater();
    });
  }

  private async renew(): Promise<void> {
    const { id: held } = this;
    const { leaseMs } = this.timing;
    const id = held ?? nodeId(MIGRATIONS.length, newId());
    if (!held) this.asked = [...this.asked.slice(-1), id];
    const sentAt = performance.now();
    if (held && !(await this.leases.renew(held, leaseMs))) return this.lose();
    if (!held) await this.leases.register(id, leaseMs);
    // The lease may have been given up while the database's answer was on its way.
    if (this.closed || this.id !== held) return;

    this.cancelDeadline?.();
    this.cancelDeadline = this.deps.clock.after(sentAt + leaseMs * GIVE_UP_AFTER - performance.now(), () =>
      this.lose(),
    );
    [this.id, this.reachable] = [id, true];
    if (!held) this.changed();
  }

  private lose(): void {
    if (!this.id) return;
    this.deps.log.warn({}, "lost this node's lease, and stopped its runs");
    this.cancelDeadline?.();
    [this.id, this.reachable] = [undefined, false];
    this.changed();
  }
}
