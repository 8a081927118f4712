/** Detects a socket that has died without closing. Time that the client spent asleep does not count as silence. */

import { TIMING } from "../../protocol/limits.ts";

const TICK_MS = 1000;
/** A tick this late means that the machine slept or the tab was frozen. */
const OVERSLEPT_MS = 3000;
/**
 * How long the server has to answer a probe. It is short because a tab that wakes must be up to date within two
 * seconds, including the time to open a new socket.
 */
const PROBE_MS = 1000;

export interface HeartbeatListener {
  ping(): void;
  dead(): void;
}

export class Heartbeat {
  private readonly ticker = setInterval(() => this.tick(), TICK_MS);
  private probeTimer: ReturnType<typeof setTimeout> | undefined;
  private lastTickAt = Date.now();
  /** Counted in ticks, not read off the clock, so that time spent asleep is not silence. */
  private silentMs = 0;
  private sincePingMs = 0;

  constructor(private readonly listener: HeartbeatListener) {}

  heard(): void {
    this.silentMs = 0;
    clearTimeout(this.probeTimer);
    this.probeTimer = undefined;
  }

  /** Sends a ping, and reports the socket dead unless something arrives soon. */
  probe(): void {
    if (this.probeTimer !== undefined) return;
    this.listener.ping();
    this.probeTimer = setTimeout(() => {
      // If the machine slept during the wait, the answer may be queued behind this timer, so wait a little longer.
      this.probeTimer = setTimeout(() => this.listener.dead(), PROBE_MS / 10);
    }, PROBE_MS);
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
