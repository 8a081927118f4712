import { vi } from "vitest";

/** Sets the real clock of this process ahead, until the test ends. Timers are not affected. */
export function advanceClock(ms) {
  const now = (vi.isMockFunction(Date.now) && Date.now.getMockImplementation()) || Date.now.bind(Date);
  vi.spyOn(Date, "now").mockImplementation(() => now() + ms);
}

/** A clock that moves only when it is told to. */
export class ManualClock {
  time = 1_000_000;
  timers = new Set();

  now() {
    return this.time;
  }

  after(ms, action) {
    const timer = { at: this.time + ms, action };
    this.timers.add(timer);
    return () => void this.timers.delete(timer);
  }

  advance(ms) {
    const end = this.time + ms;
    while (true) {
      const [next] = [...this.timers].sort((a, b) => a.at - b.at);
      if (!next || next.at > end) break;
      this.timers.delete(next);
      this.time = Math.max(this.time, next.at);
      next.action();
    }
    this.time = end;
  }
}
