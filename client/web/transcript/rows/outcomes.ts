/** What came of a tool call or a person's shell command. */

import type { Item } from "../../../index.ts";
import { textOf } from "../text.ts";
import type { LiveOutput, ShellRow, ToolRow } from "./types.ts";

export type Outcome = "running" | "done" | "failed" | "denied" | "notRun" | "stopped" | "unfinished" | "unknown";

type Result = Extract<Item, { kind: "tool" }>;

const DENIED = "The user denied this call";
const UNAPPROVED = "The call was not approved";

/**
 * pi marks every unsuccessful result as an error, so outcomes differ only in the text that Pier or pi puts in place of
 * the output. Stored sessions contain these texts, so when a text changes, add the new one and keep the old.
 */
const OPENINGS: [string, Outcome][] = [
  [DENIED, "denied"],
  [UNAPPROVED, "notRun"],
  ["The call did not run.", "notRun"],
  ["Operation aborted", "notRun"],
  ['Tool call "', "notRun"],
  ["The outcome of this tool call is unknown", "unknown"],
];

/** Undefined for a call that is still being written, or that waits for its turn. */
export function callOutcome({ result, deniedBy, withoutResult }: ToolRow, live?: LiveOutput): Outcome | undefined {
  if (deniedBy) return "denied";
  if (result) return resultOutcome(result);
  if (withoutResult) return withoutResult;
  return live?.status === "failed" ? (byOpening(live.content[0]?.text ?? "") ?? "failed") : live?.status;
}

export function shellOutcome({ shown }: ShellRow): Outcome {
  if (shown.stopped) return "stopped";
  if ("status" in shown) return shown.status;
  if (shown.exitCode !== null) return shown.exitCode === 0 ? "done" : "failed";
  // Some stored items do not record whether the command was stopped.
  return shown.stopped === undefined ? "unfinished" : "unknown";
}

/** Whether the call was denied or left unapproved, and so never ran. */
export function wasRefused(result: Result): boolean {
  const text = textOf(result);
  return result.failed && !hasRun(result) && (text.startsWith(DENIED) || text.startsWith(UNAPPROVED));
}

function resultOutcome(result: Result): Outcome {
  if (!result.failed) return "done";
  const text = textOf(result);
  // Check the opening words only if the tool did not run, since a tool's own output can start with any words.
  if (!hasRun(result)) return byOpening(text) ?? "failed";
  return text.endsWith("Command aborted") || text === "Operation aborted" ? "stopped" : "failed";
}

function hasRun({ durationMs }: Result): boolean {
  return durationMs !== undefined;
}

function byOpening(text: string): Outcome | undefined {
  return OPENINGS.find(([opening]) => text.startsWith(opening))?.[1];
}
