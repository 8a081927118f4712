/** The relays of the sessions that are watched on this node. */

import type { Room } from "../session/gallery.ts";
import type { Holding } from "../store/leases.ts";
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
      return await action(relay.stand);
    } finally {
      relay.visitors--;
      this.closeIfUnused(relay);
    }
  }

  /** Needs nothing of the database, so that viewers can be told that it is away. */
  beat(): void {
    for (const { relay } of this.open.values()) relay.beat();
  }

  /** One query serves all those that have not heard from an owner. */
  async check(holdingsOf: (sessions: string[]) => Promise<Holding[]>): Promise<void> {
    const inDoubt = [...this.open.values()].flatMap(({ relay }) =>
      relay.inDoubt && relay.stand.snapshot ? relay : [],
    );
    if (inDoubt.length === 0) return;
    const holdings = new Map((await holdingsOf(inDoubt.map(({ session }) => session))).map((one) => [one.id, one]));
    await Promise.allSettled(inDoubt.map((relay) => relay.check(holdings.get(relay.session))));
  }

  private add(session: string): { relay: Relay; ready: Promise<void> } {
    const relay: Relay = new Relay(this.node, session, () => this.closeIfUnused(relay));
    const entry = { relay, ready: relay.open() };
    this.open.set(session, entry);
    return entry;
  }

  private closeIfUnused(relay: Relay): void {
    if (relay.visitors > 0 || relay.stand.size > 0 || this.get(relay.session) !== relay) return;
    this.open.delete(relay.session);
    relay.close();
  }
}
