/** Detects a socket that has died without closing. Time that the client spent asleep does not count as silence. */

import { TIMING } from "../../protocol/limits.ts";

const TICK_MS = 1000;
/** A tick this late means that the machine slept or the tab was frozen. */
const OVERSLEPT_MS = 3000;
/** A probe that has no answer after this long puts the socket in doubt. That only costs an attempt on a second socket. */
const DOUBT_MS = 150;
/** How long a socket in doubt still has to answer, once a second socket has failed. */
const LAST_CHANCE_MS = 1000;

export interface HeartbeatListener {
  ping(): void;
  /** Called with true when a probe goes unanswered, and with false if something arrives after all. */
  doubt(isInDoubt: boolean): void;
  dead(): void;
}

export class Heartbeat {
  private readonly ticker = setInterval(() => this.tick(), TICK_MS);
  private probeTimer: ReturnType<typeof setTimeout> | undefined;
  private isInDoubt = false;
  private lastTickAt = Date.now();
  /** Counted in ticks, not read off the clock, so that time spent asleep is not silence. */
  private silentMs = 0;
  private sincePingMs = 0;

  constructor(private readonly listener: HeartbeatListener) {}

  heard(): void {
    this.silentMs = 0;
    clearTimeout(this.probeTimer);
    this.probeTimer = undefined;
    if (!this.isInDoubt) return;
    this.isInDoubt = false;
    this.listener.doubt(false);
  }

  /** Sends a ping, and reports a doubt unless something arrives soon. */
  probe(): void {
    if (this.probeTimer !== undefined) return;
    this.listener.ping();
    this.probeTimer = setTimeout(() => {
      this.probeTimer = undefined;
      this.isInDoubt = true;
      this.listener.doubt(true);
    }, DOUBT_MS);
  }

  /** Reports the socket dead unless something arrives soon. */
  giveLastChance(): void {
    clearTimeout(this.probeTimer);
    this.probeTimer = setTimeout(() => this.listener.dead(), LAST_CHANCE_MS);
  }

  stop(): void {
    clearInterval(this.ticker);
    clearTimeout(this.probeTimer);
  }

  private tick(): void {
    const elapsed = Date.now() - this.lastTickAt;
    this.lastTickAt += elapsed;
    this.silentMs += TICK_MS;
    this.sincePingMs += TICK_MS;

    if (this.silentMs >= TIMING.serverSilenceMs) {
      this.listener.dead();
    } else if (elapsed > OVERSLEPT_MS) {
      this.probe();
    } else if (this.sincePingMs >= TIMING.heartbeatMs) {
      this.sincePingMs = 0;
      this.listener.ping();
    }
  }
}
