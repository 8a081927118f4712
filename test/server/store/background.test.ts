import { expect, onTestFinished, test } from "vitest";
import { Background } from "../../../server/store/background.ts";

/** Work that never ends. `during` is called in each step. */
function startEndless(during = () => {}) {
  const work = { steps: 0 };
  const background = new Background(async () => {
    work.steps++;
    during(background);
    return true;
  }, expect.unreachable);
  onTestFinished(() => background.close());
  // Nothing is running yet, so there is nothing to put off.
  background.giveWay();
  background.wake();
  return work;
}

test("work that always has to give way is slowed, but goes on", async () => {
  const [free, hindered] = [startEndless(), startEndless((background) => background.giveWay())];
  await expect.poll(() => hindered.steps).toBeGreaterThan(1);
  expect(free.steps).toBeGreaterThan(10 * hindered.steps);
});
