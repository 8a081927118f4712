import { expect, test } from "vitest";
import { hasActed } from "../../../server/workflow/checkpoints/prompts.ts";

/** A session of `length` prompts, whose ids are their numbers. */
function talk(length) {
  const item = (number) => ({ id: `${number}`, parent: number > 1 ? `${number - 1}` : null, kind: "user", time: 1 });
  const store = {
    pages: 0,
    async page(_, from) {
      store.pages++;
      const count = Math.min(50, Number(from));
      return Array.from({ length: count }, (_, index) => item(Number(from) - count + index + 1));
    },
  };
  return { store, view: { session: { id: "s", createdAt: 0 }, state: { head: `${length}` } } };
}

test("a first tool call does not wait for all of a long session to be read", async () => {
  const [short, long] = [talk(900), talk(100_000)];
  expect([await hasActed(short.store, short.view), await hasActed(long.store, long.view)]).toEqual([false, true]);
  expect(long.store.pages).toBe(21);
});
