/** Lengths of time as people type them. */

import ms, { type StringValue } from "ms";
import { PierError } from "../protocol/errors.ts";

/** Milliseconds, or text with a unit, such as "90s", "10m" or "2 days". */
export type Duration = number | string;

/** Text needs a unit, since a bare 10 could mean seconds as well as minutes. */
export function toMs(duration: Duration, setting: string): number {
  const text = String(duration).trim();
  if (text === "0") return 0;
  const value = typeof duration === "number" ? duration : /[a-z]$/i.test(text) && ms(text as StringValue);
  if (typeof value === "number" && value >= 0) return value;
  const advice = "Give a number and one unit, such as 90s, 10m, 1h or 7d.";
  throw new PierError("bad_configuration", `${JSON.stringify(text)} is not a length of time for ${setting}. ${advice}`);
}
