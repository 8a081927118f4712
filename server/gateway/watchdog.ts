/** Finds a client that has died without closing its socket, or has stopped reading for good. */

import { TIMING } from "../../protocol/limits.ts";
import type { Cancel, Clock } from "../session/environment.ts";
import type { Outflow } from "./outflow.ts";

export interface WatchdogListener {
  /** Called at each heartbeat interval. `quiet` says that nothing came from the client during the last two. */
  beat(quiet: boolean): void;
  dead(): void;
}

export class Watchdog {
  /** Both are counted in beats, not read off the clock, so that the server's own sleep is not held against a client. */
  private silentMs = 0;
  private stalledMs = 0;
  private delivered = 0;
  private cancel: Cancel;

  constructor(
    private readonly clock: Clock,
    private readonly outflow: Outflow,
    private readonly listener: WatchdogListener,
  ) {
    this.cancel = this.schedule();
  }

  heard(): void {
    this.silentMs = 0;
  }

  stop(): void {
    this.cancel();
  }

  private schedule(): Cancel {
    return this.clock.after(TIMING.heartbeatMs, () => this.tick());
  }

  private tick(): void {
    const { congested, delivered } = this.outflow;
    this.stalledMs = congested && delivered <= this.delivered ? this.stalledMs + TIMING.heartbeatMs : 0;
    this.delivered = delivered;
    this.silentMs += TIMING.heartbeatMs;

    if (this.silentMs > TIMING.clientSilenceMs || this.stalledMs >= TIMING.stallMs) {
      this.listener.dead();
    } else {
      this.cancel = this.schedule();
      this.listener.beat(this.silentMs > 2 * TIMING.heartbeatMs);
    }
  }
}
