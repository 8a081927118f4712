/**
 * A session's raw events. Unlike progress they cannot be skipped, so a listener either gets every event or is told that
 * its stream is over.
 */

import type { Cancel } from "../../common/clock.ts";
import type { Log } from "../../common/log.ts";
import type { Listener, RunEnded, SessionEvent } from "../../common/session-events.ts";
import type { Change, QueuedPrompt, Run } from "../../common/state.ts";

export class EventStream {
  private readonly listeners = new Set<Listener>();
  /** The prompts that wait behind the run, with their whole text. Kept only while somebody listens. */
  private readonly waiting = new Map<string, { steers: boolean; text: string }>();
  /** Resolves when the last event that is being held back has been delivered or dropped. */
  private held: Promise<void> | undefined;
  private settled: RunEnded["settled"] = null;

  constructor(private readonly log: Log) {}

  get listened(): boolean {
    return this.listeners.size > 0;
  }

  /** Resolves once every event so far has reached the listeners. */
  async delivered(): Promise<void> {
    await this.held;
  }

  /** @param waiting The prompts that are waiting. The queue must not have changed since they were read. */
  listen(listener: Listener, waiting: (QueuedPrompt & { text: string })[]): Cancel {
    if (!this.listened) {
      for (const { id, mode, text } of waiting) this.waiting.set(id, { steers: mode === "steer", text });
    }
    this.listeners.add(listener);
    return () => {
      this.listeners.delete(listener);
      if (!this.listened) this.waiting.clear();
    };
  }

  /**
   * @param stored This event and all later ones are held back until this promise settles. If the promise rejects, this
   *   event is dropped.
   */
  emit(event: SessionEvent, stored?: Promise<unknown>): void {
    if (!this.listened) return;
    const present = [...this.listeners];
    const deliver = (): void => this.deliver(event, present);
    if (!stored && !this.held) {
      deliver();
      return;
    }
    const held = Promise.allSettled([stored, this.held]).then(([storing]) => {
      if (this.held === held) this.held = undefined;
      if (storing.status === "fulfilled") deliver();
    });
    this.held = held;
  }

  looped(aborted: boolean): void {
    this.settled = { aborted };
  }

  runEnded(run: string, prompts: string[], idle: boolean): void {
    this.emit({ type: "runEnded", run, prompts, idle, settled: this.settled });
    this.settled = null;
  }

  committed({ enqueue, requeue, dequeue = [], demote = [] }: Change, run: Run | null): void {
    if (!this.listened) return;
    for (const prompt of dequeue.filter((id) => this.waiting.has(id))) {
      this.leftQueue(prompt);
      this.emit({ type: "dropped", prompt });
    }
    const demoted = demote.flatMap((id) => this.waiting.get(id) ?? []);
    for (const prompt of demoted) prompt.steers = false;
    const edited = requeue && this.waiting.get(requeue.queued.id);
    if (edited) edited.text = requeue.prompt.text;
    if (demoted.length > 0 || edited) this.emitQueue();
    if (!enqueue) return;

    const { id, mode } = enqueue.queued;
    const starts = run?.task.type === "prompt" && run.task.id === id;
    // This event is never held back, so that the prompt's sender receives it before the answer to the command.
    this.deliver({ type: "queued", prompt: id, starts }, [...this.listeners]);
    if (starts) return;
    this.waiting.set(id, { steers: mode === "steer", text: enqueue.prompt.text });
    this.emitQueue();
  }

  leftQueue(prompt: string): void {
    if (this.waiting.delete(prompt)) this.emitQueue();
  }

  private emitQueue(): void {
    const texts = (steering: boolean): string[] =>
      [...this.waiting.values()].flatMap(({ steers, text }) => (steers === steering ? text : []));
    this.emit({ type: "queue", steering: texts(true), followUp: texts(false) });
  }

  private deliver(event: SessionEvent, present: Listener[]): void {
    for (const listener of present) {
      try {
        if (this.listeners.has(listener)) listener(event);
      } catch (error) {
        this.log.error({ err: error }, "a listener failed");
      }
    }
  }
}
