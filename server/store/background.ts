/** Does long work in short steps. It rests after each step for as long as the step took, so that sessions go on. */

import { setTimeout as delay } from "node:timers/promises";

const RETRY_MS = 60_000;
/** How much later a step is taken while somebody waits for a long read. */
const GIVING_WAY_MS = 2000;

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

  /** Puts off the next step, once, so that work goes on however many reads there are. */
  giveWay(): void {
    this.givingWay = this.running !== undefined;
  }

  /** Waits for the step that is under way. */
  async close(): Promise<void> {
    this.closing.abort();
    await this.running;
  }

  private async run(): Promise<void> {
    const { signal } = this.closing;
    const rest = (ms: number): Promise<void> => delay(ms, undefined, { signal, ref: false }).catch(() => {});
    let restMs = 0;
    while (this.woken) {
      await rest(restMs);
      if (this.givingWay) {
        this.givingWay = false;
        await rest(GIVING_WAY_MS);
      }
      if (signal.aborted) break;
      this.woken = false;
      const start = performance.now();
      try {
        if (await this.step()) this.woken = true;
        restMs = performance.now() - start;
      } catch (error) {
        this.failed(error);
        [this.woken, restMs] = [true, RETRY_MS];
      }
    }
    [this.running, this.givingWay] = [undefined, false];
  }
}
