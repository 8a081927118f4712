/** Numbers, times and names as people read them. */

import { LIMITS } from "../../index.ts";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

const AGES = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["m", 60_000],
] as const;

export function titleOf({ name, preview }: { name: string | null; preview: string | null }): string {
  return name ?? (preview || "Untitled session");
}

/** The start of a text, short enough to be a session's name with a word after it. */
export function oneLine(text: string): string {
  return [...text.replace(/\s+/g, " ").trim()].slice(0, LIMITS.nameLength - 20).join("");
}

export function baseName(path: string): string {
  return path.split(/[/\\]/).findLast(Boolean) ?? path;
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

export function tokens(number: number): string {
  return compact.format(number);
}

export function dollars(amount: number): string {
  return `$${amount.toFixed(amount > 0 && amount < 0.1 ? 3 : 2)}`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 10_000) return `${(ms / 1000).toFixed(1)} s`;
  return seconds(ms);
}

export function seconds(ms: number): string {
  const whole = Math.max(0, Math.round(ms / 1000));
  if (whole >= 3600) return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
  return whole < 60 ? `${whole} s` : `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

export function age(time: number, now: number): string {
  if (now - time > 30 * AGES[0][1]) return new Date(time).toLocaleDateString([], { month: "short", year: "numeric" });
  const [unit, ms] = AGES.find(([, ms]) => now - time >= ms) ?? [];
  return ms ? `${Math.floor((now - time) / ms)}${unit}` : "now";
}

export function clock(time: number): string {
  const today = new Date(time).toDateString() === new Date().toDateString();
  return new Date(time).toLocaleString(
    [],
    today ? { timeStyle: "short" } : { dateStyle: "medium", timeStyle: "short" },
  );
}
