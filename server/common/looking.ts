/** Who is looking at which session, so that they are not also sent a notification of it. */

import { TIMING } from "../../protocol/limits.ts";
import type { Clock } from "./clock.ts";

export interface LookingReport {
  session: string;
  /** The id of a guest's link or of an account, or null for the owner token, on whichever device. */
  person: string | null;
  /** The connection that says so. */
  client: string;
  looking: boolean;
}

/** One tab's look at one session. */
export interface Look {
  /** When the person last said that they were looking. */
  activeAt: number;
  /** When they said that they had stopped. A page that has lost the network, or whose user has walked off, never does. */
  leftAt?: number;
}

export class Looking {
  /** Called with each report from this node's clients, so that a cluster can tell its other nodes. */
  onReport: ((report: LookingReport) => void) | undefined;
  /** Each person's looks at each session, by client. Both maps are in the order of `activeAt`. */
  private readonly people = new Map<string, Map<string, Look>>();

  constructor(private readonly clock: Clock) {}

  report(report: LookingReport): void {
    this.add(report);
    this.onReport?.(report);
  }

  add({ session, person, client, looking }: LookingReport): void {
    const key = keyOf(session, person);
    const now = this.clock.now();
    const looks = this.people.get(key) ?? new Map<string, Look>();
    if (!looking) {
      const look = looks.get(client);
      if (look) look.leftAt ??= now;
      return;
    }
    looks.delete(client);
    looks.set(client, { activeAt: now });
    this.people.delete(key);
    this.people.set(key, looks);

    const isRecent = ({ activeAt }: Look): boolean => activeAt >= now - 2 * TIMING.lookingMs;
    removeUntil(looks, isRecent);
    removeUntil(this.people, (others) => [...others.values()].some(isRecent));
  }

  looksAt(session: string, person: string | null): Look[] {
    return [...(this.people.get(keyOf(session, person))?.values() ?? [])];
  }
}

/** Removes the oldest entries, up to the first that is to be kept. */
function removeUntil<Value>(map: Map<string, Value>, isKept: (value: Value) => boolean): void {
  for (const [key, value] of map) {
    if (isKept(value)) return;
    map.delete(key);
  }
}

function keyOf(session: string, person: string | null): string {
  return JSON.stringify([session, person]);
}
