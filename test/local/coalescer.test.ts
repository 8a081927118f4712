import { expect, test } from "vitest";
import { Coalescer } from "../../local/coalescer.ts";
import { ManualClock } from "../support/clock.ts";

function counting(result = () => true) {
  const clock = new ManualClock();
  const start = clock.now();
  const runs = [];
  const coalescer = new Coalescer(clock, () => {
    runs.push(clock.now() - start);
    return result();
  });
  return { clock, runs, coalescer };
}

test("many requests make one run, at the earliest time that was asked for", () => {
  const { clock, runs, coalescer } = counting();
  for (const ms of [100, 30, 200]) coalescer.schedule(ms);
  clock.advance(1000);
  expect(runs).toEqual([30]);
});

test("throttling runs at once after a pause, and then once in each interval", () => {
  const { clock, runs, coalescer } = counting();
  for (let tick = 0; tick < 12; tick++) {
    coalescer.throttle(50);
    clock.advance(10);
  }
  clock.advance(1000);
  expect(runs).toEqual([0, 50, 100, 150]);
});

test("a run that had nothing to do does not delay the next", () => {
  const { clock, runs, coalescer } = counting(() => false);
  coalescer.throttle(50);
  clock.advance(10);
  coalescer.throttle(50);
  expect(runs).toEqual([0, 10]);
});

test("flushing runs only what is pending, and cancelling leaves no timer", () => {
  const { clock, runs, coalescer } = counting();
  coalescer.flush();
  coalescer.schedule(100);
  coalescer.flush();
  coalescer.schedule(100);
  coalescer.cancel();
  expect([runs, clock.timers.size]).toEqual([[0], 0]);
});

test("a clock that is set back delays a run by one interval at most", () => {
  const { clock, coalescer } = counting();
  coalescer.throttle(50);
  clock.time -= 3_600_000;
  expect(coalescer.remaining(50)).toBe(50);
});
