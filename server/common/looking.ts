/** Who is looking at which session, so that they are not also sent a notification of it. */

import { TIMING } from "../../protocol/limits.ts";
import type { Clock } from "./clock.ts";

export interface LookingReport {
  session: string;
  /** The id of a guest's link, or null for the owner, on whichever device. */
  link: string | null;
  /** The connection that says so. */
  client: string;
  looking: boolean;
}

export interface Look {
  client: string;
  /** When the person last said that they were looking. */
  activeAt: number;
  /** When they said that they had stopped. A page that has lost the network, or whose user has walked off, never does. */
  leftAt?: number;
}

export class Looking {
  /** Called with each report from this node's clients, so that a cluster can tell its other nodes. */
  onReport: ((report: LookingReport) => void) | undefined;
  /** In the order of `activeAt`. */
  private readonly looks = new Map<string, Look>();

  constructor(private readonly clock: Clock) {}

  report(report: LookingReport): void {
    this.add(report);
    this.onReport?.(report);
  }

  add({ session, link, client, looking }: LookingReport): void {
    const key = keyOf(session, link);
    const now = this.clock.now();
    const last = this.looks.get(key);
    if (looking) {
      this.looks.delete(key);
      this.looks.set(key, { client, activeAt: now });
    } else if (last?.client === client) {
      // Only the tab that was used last can end the look, since closing one of two tabs leaves the other in view.
      last.leftAt ??= now;
    }
    this.forgetBefore(now - 2 * TIMING.lookingMs);
  }

  lastLook(session: string, link: string | null): Look | undefined {
    return this.looks.get(keyOf(session, link));
  }

  private forgetBefore(time: number): void {
    for (const [key, { activeAt }] of this.looks) {
      if (activeAt >= time) return;
      this.looks.delete(key);
    }
  }
}

function keyOf(session: string, link: string | null): string {
  return JSON.stringify([session, link]);
}
