/** Every setting and variable that pi documents either gives the same agent in Pier, or is said not to apply. */

import { expect, test } from "vitest";
import { SETTINGS, VARIABLES } from "./documented.ts";
import { NOT_APPLICABLE } from "./not-applicable.ts";
import { makeWorld, play, rowsOf } from "./scenario.ts";
import { context } from "./scenarios/context.ts";
import { providerRetries } from "./scenarios/provider-retries.ts";
import { resources } from "./scenarios/resources.ts";
import { retries } from "./scenarios/retries.ts";
import { shell } from "./scenarios/shell.ts";
import { thinking } from "./scenarios/thinking.ts";
import { startPi, startPier } from "./sides.ts";

const SCENARIOS = { shell, thinking, context, resources, retries, providerRetries };

test("each name in pi's manual has one row, and no row is for a name that is gone", () => {
  const compared = Object.values(SCENARIOS).flatMap(({ settings, variables }) => rowsOf({ settings, variables }));
  const names = [...compared, ...NOT_APPLICABLE].map(([name]) => name);
  expect(names.toSorted()).toEqual([...SETTINGS, ...VARIABLES].toSorted());
});

test.for(Object.keys(SCENARIOS))("Pier does as pi does: %s", async (name) => {
  const scenario = SCENARIOS[name];
  const worlds = [await makeWorld(scenario), await makeWorld(scenario)];
  const [pi, pier] = await Promise.all([play(scenario, worlds[0], startPi), play(scenario, worlds[1], startPier)]);

  for (const [row, { expected }] of rowsOf(scenario)) {
    expect.soft(pi.observed[row], `${row} in pi`).toEqual(expected);
    expect.soft(pier.observed[row], `${row} in Pier`).toEqual(pi.observed[row]);
  }
  expect(pier.requests).toEqual(pi.requests);
});
