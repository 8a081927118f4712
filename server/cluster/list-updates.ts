/** Tells the other nodes which lines of the session list have changed, and keeps track of their updates. */

import { Coalescer } from "../../local/coalescer.ts";
import type { Clock } from "../common/clock.ts";
import { EVERYONE } from "./bus.ts";
import type { ToEveryone } from "./messages.ts";
import type { Node } from "./node.ts";

const GATHER_MS = 100;
/**
 * Both are in heartbeats. `SILENCE` is how long a silent node's last update stays valid. `REFRESH` is how often the
 * lists are read again, in case an update was lost.
 */
const SILENCE = 3;
const REFRESH = 5;

export class ListUpdates {
  private readonly changed = new Set<string>();
  private readonly waiting = new Map<string, { sessions: string[]; age: number }>();
  private readonly updates: Coalescer;
  private beats = 0;

  constructor(
    private readonly node: Node,
    clock: Clock,
  ) {
    this.updates = new Coalescer(clock, () => this.publish());
  }

  add(session: string): void {
    this.changed.add(session);
    this.updates.schedule(GATHER_MS);
  }

  waitingElsewhere(): string[] {
    return [...this.waiting.values()].flatMap(({ sessions }) => sessions);
  }

  receive({ node, changed, waiting }: Extract<ToEveryone, { type: "news" }>): void {
    this.waiting.set(node, { sessions: waiting, age: 0 });
    for (const session of changed) this.node.sessions.feeds.changed(session);
  }

  beat(): void {
    for (const [node, word] of this.waiting) if (++word.age > SILENCE) this.waiting.delete(node);
    if (++this.beats % REFRESH === 0) this.node.sessions.feeds.refresh();
    this.publish();
  }

  /** Publishes the changes now, and cancels the pending timer. */
  publish(): void {
    this.updates.cancel();
    const { id: node = "", bus, sessions } = this.node;
    bus.publish(EVERYONE, {
      type: "news",
      node,
      changed: [...this.changed],
      waiting: sessions.waiting,
    } satisfies ToEveryone);
    this.changed.clear();
  }
}
