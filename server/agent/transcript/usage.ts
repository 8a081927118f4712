/** Adds up tokens and cost. Old sessions and unusual providers may leave these figures out, or get them wrong. */

import type { Usage as PiUsage } from "@earendil-works/pi-ai";
import type { Usage } from "../../../protocol/items.ts";
import { NO_USAGE } from "../../common/entries.ts";

/** Far above any real figure, and low enough that sums stay within what the wire can carry. */
const CEILING = 1e12;

/** Without this, an imported entry could bring a session's total to the ceiling, and its later calls would be free. */
const MOST_DOLLARS_OF_A_CALL = 1000;

export function addUsage(total: Usage, usage: Partial<PiUsage> | undefined): Usage {
  return {
    input: count(total.input + count(usage?.input)),
    output: count(total.output + count(usage?.output)),
    cacheRead: count(total.cacheRead + count(usage?.cacheRead)),
    cacheWrite: count(total.cacheWrite + count(usage?.cacheWrite)),
    cost: amount(total.cost + Math.min(amount(usage?.cost?.total), MOST_DOLLARS_OF_A_CALL)),
  };
}

/** The size of the context at the end of the reply that reported this usage. */
export function contextTokens(usage: Partial<PiUsage> | undefined): number {
  const { input, output, cacheRead, cacheWrite } = addUsage(NO_USAGE, usage);
  return count(usage?.totalTokens) || input + output + cacheRead + cacheWrite;
}

export function count(value: unknown): number {
  return Math.round(amount(value));
}

function amount(value: unknown): number {
  return typeof value === "number" && value > 0 ? Math.min(value, CEILING) : 0;
}
