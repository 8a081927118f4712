/** The part of a session's state that is never stored: its live items, what it waits for, and what extensions show. */

import { LIMITS } from "../../protocol/limits.ts";
import { firstBytes } from "../../protocol/text.ts";
import type { Activity, LiveEvent } from "./agent.ts";
import { Dialogs } from "./dialogs.ts";
import { Display } from "./display.ts";
import type { Clock, Environment } from "./environment.ts";
import { type Live, LiveReply, LiveTool } from "./live.ts";
import { Tap } from "./tap.ts";

export interface StageListener {
  /** It takes a snapshot to show this change. */
  changed(): void;
  /** Progress is enough to show this one. */
  progressed(): void;
}

export class Stage {
  activity: Activity = null;
  readonly dialogs: Dialogs;
  readonly display: Display;
  readonly tap: Tap;
  private readonly clock: Clock;
  private readonly items = new Map<string, Live>();

  constructor(
    { clock, log }: Environment,
    session: string,
    private readonly listener: StageListener,
  ) {
    this.clock = clock;
    this.tap = new Tap(log);
    this.dialogs = new Dialogs(clock, this.tap, () => listener.changed());
    this.display = new Display(clock, session);
  }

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
      case "shellStarted": {
        const command = firstBytes(event.command, LIMITS.liveArgumentBytes);
        const heading = { id, kind: "shell", time: this.clock.now(), command, by: event.by } as const;
        this.put(new LiveTool(heading, LIMITS.liveOutputBytes));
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

  /** Takes away what belongs to a run. People's shell commands do not. */
  endRun(): void {
    for (const [id, item] of this.items) {
      if (!(item instanceof LiveTool && item.heading.kind === "shell")) this.items.delete(id);
    }
    this.activity = null;
    // A client that waits for the run's end must have what the run said.
    this.display.notifications.flush();
    this.listener.changed();
  }

  private put(item: Live): void {
    this.items.set(item.id, item);
    this.listener.changed();
  }
}
