import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Heartbeat } from "../../client/connection/heartbeat.ts";

const HOUR = 3_600_000;

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

function start() {
  const listener = { ping: vi.fn(), doubt: vi.fn(), dead: vi.fn(() => heartbeat.stop()) };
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

test("a client that has slept doubts a connection that does not answer, until it does", () => {
  const { heartbeat, doubt, dead } = start();
  sleep(HOUR);
  vi.advanceTimersByTime(8000);
  heartbeat.heard();
  expect([doubt.mock.calls, dead.mock.calls]).toEqual([[[true], [false]], []]);
});

test("a last chance lasts a second, and an answer ends it", () => {
  const { heartbeat, dead } = start();
  heartbeat.giveLastChance();
  vi.advanceTimersByTime(900);
  heartbeat.heard();
  heartbeat.giveLastChance();
  vi.advanceTimersByTime(900);
  expect(dead).not.toHaveBeenCalled();
  vi.advanceTimersByTime(200);
  expect(dead).toHaveBeenCalledOnce();
});
