/**
 * Compares a part of a release's public surface with today's. A part has any of:
 * - `names`: a list, which may only grow
 * - `exact`, `atLeast` and `atMost`: values by name, which today's must equal, reach or stay within
 * - `given` and `received`: shapes by name, with the `definitions` that they refer to
 */

import { isDeepStrictEqual } from "node:util";
import { findShapeBreaks, GIVEN, RECEIVED } from "./shapes.ts";

const VALUE_RULES = {
  exact: (old, now) => isDeepStrictEqual(now, old),
  atLeast: (old, now) => now >= old,
  atMost: (old, now) => now <= old,
};

/** One sentence for each thing that was removed or narrowed. */
export function findBreaks(released, today) {
  const gone = (released.names ?? []).filter((name) => !today.names.includes(name));
  const breaks = gone.map((name) => `${name}: was removed`);

  const check = (section, compare) => {
    for (const [name, old] of Object.entries(released[section] ?? {})) {
      const now = today[section][name];
      breaks.push(...(now === undefined ? [`${name}: was removed`] : compare(old, now, name)));
    }
  };
  for (const [section, holds] of Object.entries(VALUE_RULES)) {
    check(section, (old, now, name) =>
      holds(old, now) ? [] : [`${name}: was ${JSON.stringify(old)}, and is now ${JSON.stringify(now)}`],
    );
  }
  const definitions = { released: released.definitions, today: today.definitions };
  for (const direction of [GIVEN, RECEIVED]) {
    check(direction, (old, now, name) => findShapeBreaks(old, now, direction, name, definitions));
  }
  return [...new Set(breaks)];
}
