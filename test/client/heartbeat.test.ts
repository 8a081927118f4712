import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Heartbeat } from "../../client/connection/heartbeat.ts";

const HOUR = 3_600_000;

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

function start() {
  const listener = { ping: vi.fn(), dead: vi.fn(() => heartbeat.stop()) };
  const heartbeat = new Heartbeat(listener);
  return { heartbeat, ...listener };
}

/** The clock jumps, and no timer has run in between. */
function sleep(ms) {
  vi.setSystemTime(Date.now() + ms);
  vi.advanceTimersByTime(1000);
}

test("P7: silence is reported within 15 seconds, and not before two pings have gone unanswered", () => {
  const { ping, dead } = start();
  vi.advanceTimersByTime(11_000);
  expect([ping.mock.calls.length, dead.mock.calls.length]).toEqual([2, 0]);
  vi.advanceTimersByTime(4000);
  expect(dead).toHaveBeenCalledOnce();
});

test("a client that has slept asks the server, and keeps a connection that answers", () => {
  const { heartbeat, ping, dead } = start();
  sleep(HOUR);
  expect(ping).toHaveBeenCalledOnce();
  heartbeat.heard();
  vi.advanceTimersByTime(10_000);
  expect(dead).not.toHaveBeenCalled();
});

test("a client that has slept gives up a connection that does not answer", () => {
  const { dead } = start();
  sleep(HOUR);
  expect(dead).not.toHaveBeenCalled();
  vi.advanceTimersByTime(1200);
  expect(dead).toHaveBeenCalledOnce();
});

test("a probe gives the server a second, which leaves a waking tab most of another to reconnect", () => {
  const { heartbeat, ping, dead } = start();
  heartbeat.probe();
  vi.advanceTimersByTime(1000);
  expect([ping.mock.calls.length, dead.mock.calls.length]).toEqual([1, 0]);
  vi.advanceTimersByTime(200);
  expect(dead).toHaveBeenCalledOnce();
});
