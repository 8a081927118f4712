/** Notices that somebody has taken a command's prompt out of the queue. The transcript has no record of that. */

import { exchangeOf } from "../../protocol/outcome.ts";
import type { View } from "../index.ts";
import { isUnbroken } from "./waiting.ts";

export class RemovalWatch {
  /** The run that the prompt was last seen waiting for. Null once the agent has the prompt. */
  private runAhead: string | null = null;

  constructor(private readonly prompt: string) {}

  /**
   * Call this with every view. A prompt that an extension handles also leaves the queue without becoming an item, but
   * only once the run ahead of it has ended.
   */
  isRemoved(view: View): boolean {
    const { queue, run, items } = view;
    const entry = queue.find(({ id }) => id === this.prompt);
    if (entry) this.runAhead = entry.handed ? null : run;
    if (entry || run === null || run !== this.runAhead) return false;
    return isUnbroken(view) && exchangeOf(items, this.prompt) === undefined;
  }
}

/** Whether the prompt is in the queue, and the agent does not have it yet. */
export function isWaiting({ queue }: View, prompt: string): boolean {
  return queue.some(({ id, handed }) => id === prompt && !handed);
}
