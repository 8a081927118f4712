import { expect, test } from "vitest";
import { Pacer } from "../../../../server/session/live/pacer.ts";

test("the window widens with the audience, and a small session hardly waits for another's crowd", () => {
  expect([1, 100, 1000].map((viewers) => new Pacer().windowFor("alone", viewers, 0))).toEqual([1, 27, 50]);

  const pacer = new Pacer();
  expect([pacer.windowFor("crowd", 10_000, 0), pacer.windowFor("small", 1, 1)]).toEqual([450, 50]);
  expect(pacer.windowFor("small", 1, 1000)).toBe(1);
});
