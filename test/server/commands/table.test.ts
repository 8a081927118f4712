import { expect, test } from "vitest";
import { COMMANDS } from "../../../protocol/index.ts";
import { TABLE } from "../../../server/commands/table/index.ts";

const namesWhere = (test) => Object.keys(TABLE).filter((name) => test(TABLE[name], name));

test("each command of the protocol is checked against its own schema, and no other has one", () => {
  expect(namesWhere(({ params }, name) => params !== COMMANDS[name]?.params)).toEqual([]);
});

test("an ordered command has a key, since a cluster may send it twice", () => {
  expect(namesWhere(({ routing, keyed }) => routing === "ordered" && !keyed)).toEqual([]);
});

test("a session's keyed commands keep their order, but for those that must not wait or be waited for", () => {
  const unordered = namesWhere(
    ({ routing, keyed, params }) => keyed && params?.properties.session && routing !== "ordered",
  );
  const getPastAStuckOne = ["answer", "delete", "openTerminal"];
  const waitForGitsHooks = ["commit", "push", "takeOut"];
  expect(unordered.sort()).toEqual([...getPastAStuckOne, ...waitForGitsHooks].sort());
});
