/**
 * The part of a session's state that is kept in memory: live items, what the run waits for, and what extensions show.
 */

import type { OpenTerminal } from "../../../protocol/snapshot.ts";
import type { Clock } from "../../common/clock.ts";
import type { Activity, DisplayEvent } from "../../common/port/display.ts";
import type { Run } from "../../common/state.ts";
import type { Deps } from "../deps.ts";
import { EventStream } from "../events/event-stream.ts";
import { Dialogs } from "./dialogs.ts";
import { ExtensionDisplay } from "./extension-display.ts";
import { LiveItems, type ProgressListener } from "./live-items.ts";
import { agentGatherMs } from "./pacer.ts";
import { Silence } from "./silence.ts";
import { Startup } from "./startup.ts";

export class LiveState {
  activity: Activity = null;
  /** When the run began, or last changed its activity. */
  phaseSince = 0;
  /** How many other sessions were running in the same directory when the run began. */
  othersRunning = 0;
  terminals: OpenTerminal[] = [];
  readonly items: LiveItems;
  readonly silence: Silence;
  readonly startup: Startup;
  readonly dialogs: Dialogs;
  readonly display: ExtensionDisplay;
  readonly events: EventStream;
  private readonly clock: Clock;

  /** @param changed Called for a change that only a snapshot can show. */
  constructor(
    { clock, log }: Deps,
    session: string,
    private readonly broadcaster: ProgressListener & { readonly windowMs: number },
    private readonly changed: () => void,
  ) {
    this.clock = clock;
    this.events = new EventStream(log);
    this.dialogs = new Dialogs(clock, this.events, changed);
    this.silence = new Silence(clock, changed);
    this.startup = new Startup(clock, changed);
    this.items = new LiveItems(clock, broadcaster, this.silence);
    this.display = new ExtensionDisplay(clock, session);
  }

  get agentGatherMs(): number {
    return agentGatherMs(this.broadcaster.windowMs);
  }

  /** A draft is meant for the sender of the running prompt, so the draft is marked with that prompt's id. */
  showDisplay(event: DisplayEvent, run: Run | null): void {
    const isDraft = event.type === "notify" && event.level === "draft";
    this.display.show(isDraft && run?.task.type === "prompt" ? { ...event, prompt: run.task.id } : event);
    this.events.emit({ type: "displayed", event });
  }

  showActivity(activity: Activity): void {
    if (activity === this.activity) return;
    this.activity = activity;
    this.phaseSince = this.clock.now();
    this.changed();
  }

  showTerminals(terminals: OpenTerminal[]): void {
    this.terminals = terminals;
    this.changed();
  }

  awaitModel(awaited: boolean): void {
    if (awaited) this.silence.restart();
    else this.silence.stop();
  }

  startRun(othersRunning: number): void {
    this.othersRunning = othersRunning;
    this.phaseSince = this.clock.now();
  }

  /** Clears the run's live state. People's shell commands are not part of a run, so their items stay. */
  endRun(): void {
    this.items.endRun();
    this.activity = null;
    this.othersRunning = 0;
    this.silence.stop();
    // A client that waits for the end of the run must receive the run's notifications first.
    this.display.notifications.flush();
    this.changed();
  }
}
