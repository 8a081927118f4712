/** A prompt's result as the session gives it. The caller reads the reply's text, which can be long. */

import type { Usage } from "../../../protocol/items.ts";
import type { PromptResult } from "../../../protocol/result.ts";

export interface ResultReport extends Pick<PromptResult, "prompt" | "status" | "error" | "usage"> {
  /** The id of the item that holds the last reply. */
  reply: string | null;
  /** As JSON. */
  output: string | null;
}

/** Sums and differences of costs are rounded to this many decimals, which removes the errors of floating point. */
const COST_DECIMALS = 10;

export function usageBetween(before: Usage, after: Usage): Usage {
  return usageFrom((field) => Math.max(0, after[field] - before[field]));
}

export function totalUsage(usages: Usage[]): Usage {
  return usageFrom((field) => usages.reduce((total, usage) => total + usage[field], 0));
}

function usageFrom(figure: (field: keyof Usage) => number): Usage {
  return {
    input: figure("input"),
    output: figure("output"),
    cacheRead: figure("cacheRead"),
    cacheWrite: figure("cacheWrite"),
    cost: Number(figure("cost").toFixed(COST_DECIMALS)),
  };
}
