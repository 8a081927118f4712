/** Phrases for notices and refusals. */

export const NAMED = 5;

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}

/** The first few names, and a count of the rest. */
export function someOf(names: readonly string[], total = names.length): string {
  const first = names.slice(0, NAMED);
  return first.join(", ") + (total > first.length ? ` and ${(total - first.length).toLocaleString("en-US")} more` : "");
}
