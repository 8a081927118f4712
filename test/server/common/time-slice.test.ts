import { expect, onTestFinished, test, vi } from "vitest";
import { TimeSlice } from "../../../server/common/time-slice.ts";

test("a slice is over after its time, and a pause lets other work run and begins the next", async () => {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => vi.useRealTimers());
  const slice = new TimeSlice(10);
  vi.advanceTimersByTime(9);
  expect(slice.isOver).toBe(false);
  vi.advanceTimersByTime(1);
  expect(slice.isOver).toBe(true);

  const otherWork = vi.fn();
  setImmediate(otherWork);
  await slice.pause();
  expect(otherWork).toHaveBeenCalled();
  expect(slice.isOver).toBe(false);
});
