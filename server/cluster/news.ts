/** Tells the other nodes which lines of the session list have changed, and keeps what they tell. */

import type { Cancel } from "../session/environment.ts";
import { EVERYONE } from "./bus.ts";
import type { ToEveryone } from "./messages.ts";
import type { Node } from "./node.ts";

const GATHER_MS = 100;
/** In heartbeats: how long a silent node's word counts, and how often lists are read in case some news was lost. */
const SILENCE = 3;
const REFRESH = 5;

export class News {
  private readonly changed = new Set<string>();
  private readonly waiting = new Map<string, { sessions: Set<string>; age: number }>();
  private cancel: Cancel | undefined;
  private beats = 0;

  constructor(private readonly node: Node) {}

  add(session: string): void {
    this.changed.add(session);
    this.cancel ??= this.node.environment.clock.after(GATHER_MS, () => this.tell());
  }

  isWaiting(session: string): boolean {
    return [...this.waiting.values()].some(({ sessions }) => sessions.has(session));
  }

  hear({ node, changed, waiting }: Extract<ToEveryone, { type: "news" }>): void {
    this.waiting.set(node, { sessions: new Set(waiting), age: 0 });
    for (const session of changed) this.node.sessions.feeds.changed(session);
  }

  beat(): void {
    for (const [node, word] of this.waiting) if (++word.age > SILENCE) this.waiting.delete(node);
    if (++this.beats % REFRESH === 0) this.node.sessions.feeds.refresh();
    this.tell();
  }

  /** Leaves no timer behind. */
  tell(): void {
    this.cancel?.();
    this.cancel = undefined;
    const { id: node = "", bus, sessions } = this.node;
    bus.publish(EVERYONE, {
      type: "news",
      node,
      changed: [...this.changed],
      waiting: [...sessions.waiting],
    } satisfies ToEveryone);
    this.changed.clear();
  }
}
