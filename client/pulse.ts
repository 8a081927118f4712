/** Notices a socket that has died without closing, and does not blame the server for the client's own sleep. */

import { TIMING } from "../protocol/limits.ts";

const TICK_MS = 1000;
/** A tick this late means that the machine slept or the tab was frozen. */
const OVERSLEPT_MS = 3000;
/** How long a doubted socket gets to answer. A tab that wakes has two seconds to be current, a new socket included. */
const PROBE_MS = 1000;

export interface PulseListener {
  ping(): void;
  dead(): void;
}

export class Pulse {
  private readonly ticker = setInterval(() => this.tick(), TICK_MS);
  private probeTimer: ReturnType<typeof setTimeout> | undefined;
  private lastTickAt = Date.now();
  /** Counted in ticks, not read off the clock, so that time spent asleep is not silence. */
  private silentMs = 0;
  private sincePingMs = 0;

  constructor(private readonly listener: PulseListener) {}

  heard(): void {
    this.silentMs = 0;
    clearTimeout(this.probeTimer);
    this.probeTimer = undefined;
  }

  /** Asks for a sign of life, and gives up soon without one. */
  probe(): void {
    if (this.probeTimer !== undefined) return;
    this.listener.ping();
    this.probeTimer = setTimeout(() => {
      // If this timer slept too, the answer may be waiting behind it.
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
