/** A session's raw events. Unlike progress they cannot be skipped, so each listener gets all of them or is told. */

import type { Change, QueuedPrompt, Run } from "../store/store.ts";
import type { Cancel, Log } from "./environment.ts";
import type { Happening, Listener, RunEnded } from "./happenings.ts";

export class Tap {
  private readonly listeners = new Set<Listener>();
  /** The prompts that wait behind the run, with their whole text. Kept only while somebody listens. */
  private readonly waiting = new Map<string, { steers: boolean; text: string }>();
  /** The last happening that is held back. */
  private held: Promise<void> | undefined;
  private settled: RunEnded["settled"] = null;

  constructor(private readonly log: Log) {}

  get listened(): boolean {
    return this.listeners.size > 0;
  }

  /** Resolves once all that has been told so far has reached the listeners. */
  async told(): Promise<void> {
    await this.held;
  }

  /** @param waiting The queue as it is in this very step. */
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

  /** @param stored Holds this back, with all that follows it. If it rejects, this never happened. */
  tell(happening: Happening, stored?: Promise<unknown>): void {
    if (!this.listened) return;
    const present = [...this.listeners];
    const deliver = (): void => this.deliver(happening, present);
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

  /** pi's loop has begun or ended. It counts as aborted until pi says otherwise. */
  looped(aborted: boolean): void {
    this.settled = { aborted };
  }

  runEnded(run: string, prompts: string[], idle: boolean): void {
    this.tell({ type: "runEnded", run, prompts, idle, settled: this.settled });
    this.settled = null;
  }

  committed({ enqueue, dequeue = [] }: Change, run: Run | null): void {
    if (!this.listened) return;
    for (const prompt of dequeue.filter((id) => this.waiting.has(id))) {
      this.leftQueue(prompt);
      this.tell({ type: "dropped", prompt });
    }
    if (!enqueue) return;

    const { id, mode } = enqueue.queued;
    const starts = run?.task.type === "prompt" && run.task.id === id;
    // Not held back, so that whoever sent the prompt has heard this by the time of the answer.
    this.deliver({ type: "queued", prompt: id, starts }, [...this.listeners]);
    if (starts) return;
    this.waiting.set(id, { steers: mode === "steer", text: enqueue.prompt.text });
    this.tellQueue();
  }

  leftQueue(prompt: string): void {
    if (this.waiting.delete(prompt)) this.tellQueue();
  }

  private tellQueue(): void {
    const texts = (steering: boolean): string[] =>
      [...this.waiting.values()].flatMap(({ steers, text }) => (steers === steering ? text : []));
    this.tell({ type: "queue", steering: texts(true), followUp: texts(false) });
  }

  private deliver(happening: Happening, present: Listener[]): void {
    for (const listener of present) {
      try {
        if (this.listeners.has(listener)) listener(happening);
      } catch (error) {
        this.log.error({ err: error }, "a listener failed");
      }
    }
  }
}
