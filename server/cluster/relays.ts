/** The relays of the sessions that are watched on this node. */

import type { Room } from "../session/index.ts";
import type { SessionLease } from "../store/postgres/leases.ts";
import type { Node } from "./node.ts";
import { Relay } from "./relay.ts";

export class Relays {
  private readonly open = new Map<string, { relay: Relay; ready: Promise<void> }>();

  constructor(private readonly node: Node) {}

  get(session: string): Relay | undefined {
    return this.open.get(session)?.relay;
  }

  async visit<Value>(session: string, action: (room: Room) => Promise<Value>): Promise<Value> {
    const { relay, ready } = this.open.get(session) ?? this.add(session);
    relay.visitors++;
    try {
      await ready;
      return await action(relay.room);
    } finally {
      relay.visitors--;
      this.closeIfUnused(relay);
    }
  }

  /** Does not use the database, so that viewers can still be told when the database is unreachable. */
  beat(): void {
    for (const { relay } of this.open.values()) relay.beat();
  }

  /** Checks all the relays that have not heard from an owner, with one query. */
  async check(sessionLeasesOf: (sessions: string[]) => Promise<SessionLease[]>): Promise<void> {
    const inDoubt = [...this.open.values()].flatMap(({ relay }) =>
      relay.inDoubt && relay.copy.hasSnapshot ? relay : [],
    );
    if (inDoubt.length === 0) return;
    const leases = new Map((await sessionLeasesOf(inDoubt.map(({ session }) => session))).map((one) => [one.id, one]));
    await Promise.allSettled(inDoubt.map((relay) => relay.check(leases.get(relay.session))));
  }

  private add(session: string): { relay: Relay; ready: Promise<void> } {
    const relay: Relay = new Relay(this.node, session, () => this.closeIfUnused(relay));
    const entry = { relay, ready: relay.open() };
    this.open.set(session, entry);
    return entry;
  }

  private closeIfUnused(relay: Relay): void {
    if (relay.visitors > 0 || relay.room.size > 0 || this.get(relay.session) !== relay) return;
    this.open.delete(relay.session);
    relay.close();
  }
}
