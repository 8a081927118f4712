import { expect, test } from "vitest";
import { inert } from "../../../client/cli/terminal.ts";

test("text can neither control the terminal nor be shown in another order", () => {
  expect(inert("rm \u202efr- \u2066x\u2069\x1b[2J\x07\tשלום\n")).toBe("rm fr- x\tשלום\n");
});
