import type { Usage } from "../../protocol/items.ts";

const FIELDS = ["input", "output", "cacheRead", "cacheWrite", "cost"] as const;

export function addedUp(one: Usage, other: Usage): Usage {
  return byField((name) => one[name] + other[name]);
}

/** Undefined if nothing has grown. */
export function growth(before: Usage, after: Usage): Usage | undefined {
  const grown = byField((name) => Math.max(0, after[name] - before[name]));
  return FIELDS.some((name) => grown[name] > 0) ? grown : undefined;
}

function byField(amountOf: (name: keyof Usage) => number): Usage {
  return Object.fromEntries(FIELDS.map((name) => [name, amountOf(name)])) as Usage;
}

/** In UTC, as 2026-12. */
export function monthOf(time: number): string {
  return new Date(time).toISOString().slice(0, 7);
}

export function dollars(amount: number): string {
  return amount.toLocaleString("en-US", { style: "currency", currency: "USD", maximumFractionDigits: 4 });
}
