/** Divides long work by time. On a busy server each pause waits for all other work, so quick steps should not each pause. */

import { nextTurn } from "./clock.ts";

export class TimeSlice {
  private start = performance.now();

  /** @param ms How long the work may block the thread. */
  constructor(private readonly ms: number) {}

  get isOver(): boolean {
    return performance.now() - this.start >= this.ms;
  }

  /** Lets other work run, and begins the next slice. */
  async pause(): Promise<void> {
    await nextTurn();
    this.start = performance.now();
  }
}
