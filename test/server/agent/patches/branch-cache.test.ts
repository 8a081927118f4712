import { SessionManager } from "@earendil-works/pi-coding-agent";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { cacheBranch } from "../../../../server/agent/patches/branch-cache.ts";
import { assistant, user } from "../../../support/session-files.ts";

/** Each is given the manager, the id of some entry, and a number. */
const STEPS = [
  (manager, _, number) => manager.appendMessage(user("", null, `Prompt ${number}`).message),
  (manager, _, number) => manager.appendMessage({ ...assistant("", null).message, model: `model-${number}` }),
  (manager) => manager.appendMessage({ role: "system", content: "Rules", timestamp: 0 }),
  (manager, _, number) => manager.appendModelChange("provider", `chosen-${number}`),
  (manager, _, number) => manager.appendThinkingLevelChange(number % 2 ? "low" : "high"),
  (manager, some) => manager.appendCompaction("Summary", some ?? "none", 100),
  (manager, some) => some && manager.branch(some),
  (manager, _, number) => number % 5 === 0 && manager.resetLeaf(),
  (manager) => {
    const prompt = manager.getBranch().findLast(({ message }) => message?.role === "user");
    if (prompt) manager.appendContextEdit(prompt.id, null);
  },
];

test("the cache answers as pi does, on any tree", () => {
  const steps = fc.array(fc.tuple(fc.constantFrom(...STEPS), fc.nat(100), fc.boolean()), {
    size: "large",
    maxLength: 60,
  });
  const agrees = (chosen) => {
    const manager = SessionManager.inMemory("/");
    cacheBranch(manager);
    for (const [step, number, looks] of chosen) {
      const entries = manager.getEntries();
      step(manager, entries[number % entries.length]?.id, number);
      for (const method of looks ? ["getBranch", "buildContextEntries", "buildSessionProjection"] : []) {
        expect(manager[method]()).toEqual(SessionManager.prototype[method].call(manager));
      }
    }
  };
  fc.assert(fc.property(steps, agrees));
});
