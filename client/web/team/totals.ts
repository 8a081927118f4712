/** Adds a month's usage up for the chart and its table. */

import type { UsageRow } from "../../index.ts";
import { groupBy } from "../util/group.ts";

export type Grouping = "person" | "model";
export type Measure = "cost" | "tokens";

/** The usage of one person or model. */
export interface Series {
  key: string;
  label: string;
  cost: number;
  tokens: number;
  /** The measure on each day, by the day's number in the month. */
  days: Map<number, number>;
}

/** The largest first. */
export function toSeries(rows: UsageRow[], grouping: Grouping, measure: Measure): Series[] {
  // Two people can have had the same name.
  const groups = groupBy(rows, (row) => (grouping === "person" ? (row.user ?? "") : row.model));
  const series = groups.map(([key, group]): Series => {
    const one = {
      key,
      label: grouping === "person" ? (group[0]?.name ?? "") : key,
      cost: 0,
      tokens: 0,
      days: new Map(),
    };
    for (const { day, cost, input, output, cacheRead, cacheWrite } of group) {
      const amounts = { cost, tokens: input + output + cacheRead + cacheWrite };
      const number = Number(day.slice(-2));
      one.cost += amounts.cost;
      one.tokens += amounts.tokens;
      one.days.set(number, (one.days.get(number) ?? 0) + amounts[measure]);
    }
    return one;
  });
  return series.sort((a, b) => b[measure] - a[measure]);
}

/** @param month As 2026-12. */
export function addMonths(month: string, count: number): string {
  const date = new Date(month);
  date.setUTCMonth(date.getUTCMonth() + count);
  return date.toISOString().slice(0, 7);
}

export function daysIn(month: string): number {
  return new Date(Date.parse(addMonths(month, 1)) - 1).getUTCDate();
}
