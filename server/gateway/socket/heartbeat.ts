/** Finds a client that has died without closing its socket, or has stopped reading for good. */

import { TIMING } from "../../../protocol/limits.ts";
import type { Cancel, Clock } from "../../common/clock.ts";
import type { Sender } from "./sender.ts";

export interface HeartbeatListener {
  /** Called at each heartbeat interval. `quiet` is true if nothing came from the client in the last two intervals. */
  beat(quiet: boolean): void;
  dead(): void;
}

export class Heartbeat {
  /**
   * Both times are counted in beats, not by the clock, so that a server waking from sleep does not drop its clients.
   */
  private silentMs = 0;
  private stalledMs = 0;
  private delivered = 0;
  private cancel: Cancel;

  constructor(
    private readonly clock: Clock,
    private readonly sender: Sender,
    private readonly listener: HeartbeatListener,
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
    const { congested, delivered } = this.sender;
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
