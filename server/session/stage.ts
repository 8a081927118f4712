/** The part of a session's state that is never stored: its live items, and what it is waiting for. */

import { LIMITS } from "../../protocol/limits.ts";
import type { Activity, LiveEvent } from "./agent.ts";
import type { Clock } from "./environment.ts";
import { type Live, LiveReply, LiveTool } from "./live.ts";

export interface StageListener {
  /** It takes a snapshot to show this change. */
  changed(): void;
  /** Progress is enough to show this one. */
  progressed(): void;
}

export class Stage {
  activity: Activity = null;
  private readonly items = new Map<string, Live>();

  constructor(
    private readonly clock: Clock,
    private readonly listener: StageListener,
  ) {}

  get live(): Live[] {
    return [...this.items.values()];
  }

  show(event: LiveEvent): void {
    const { id } = event;
    const item = this.items.get(id);
    switch (event.type) {
      case "replyStarted":
        this.put(new LiveReply(id, this.clock.now()));
        break;
      case "replyGrew":
        if (item instanceof LiveReply) item.grow(event.block, event.heading, event.text);
        this.listener.progressed();
        break;
      case "toolStarted": {
        const { callId, name } = event;
        const room = this.items.size < LIMITS.liveOutputs ? LIMITS.liveOutputBytes : 0;
        this.put(new LiveTool({ id, kind: "tool", time: this.clock.now(), callId, name }, room));
        break;
      }
      case "toolOutput":
        if (item instanceof LiveTool) item.print(event.text, event.status);
        this.listener.progressed();
        break;
    }
  }

  showActivity(activity: Activity): void {
    if (activity === this.activity) return;
    this.activity = activity;
    this.listener.changed();
  }

  remove(id: string): void {
    if (this.items.delete(id)) this.listener.changed();
  }

  clear(): void {
    this.items.clear();
    this.activity = null;
    this.listener.changed();
  }

  private put(item: Live): void {
    this.items.set(item.id, item);
    this.listener.changed();
  }
}
