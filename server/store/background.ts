/** Does long work in short steps. It rests after each step for as long as the step took, so that sessions go on. */

import { setTimeout as delay } from "node:timers/promises";

const RETRY_MS = 60_000;
/** The rest after a step, while somebody waits for a long read. */
const GIVING_WAY_MS = 500;

export class Background {
  private readonly closing = new AbortController();
  private running: Promise<void> | undefined;
  private woken = false;
  private givingWay = false;

  /** @param step Resolves with false if there was nothing to do. */
  constructor(
    private readonly step: () => Promise<boolean>,
    private readonly failed: (error: unknown) => void,
  ) {}

  /** Says that there may be work. */
  wake(): void {
    this.woken = true;
    this.running ??= this.run();
  }

  /** Makes the next rest a long one. */
  giveWay(): void {
    this.givingWay = true;
  }

  /** Waits for the step that is under way. */
  async close(): Promise<void> {
    this.closing.abort();
    await this.running;
  }

  private async run(): Promise<void> {
    const { signal } = this.closing;
    let restMs = 0;
    while (this.woken) {
      await delay(restMs, undefined, { signal, ref: false }).catch(() => {});
      if (signal.aborted) break;
      this.woken = false;
      const start = performance.now();
      try {
        if (await this.step()) this.woken = true;
        restMs = Math.max(performance.now() - start, this.givingWay ? GIVING_WAY_MS : 0);
        this.givingWay = false;
      } catch (error) {
        this.failed(error);
        [this.woken, restMs] = [true, RETRY_MS];
      }
    }
    this.running = undefined;
  }
}
