/** The line under a session's name that says how its last run ended, and what the session has cost. */

import type { JSX } from "react";
import type { RunOutcome, SessionSummary } from "../../index.ts";
import { dollars } from "../util/format.ts";

const WORDS: Record<RunOutcome, string> = { done: "Done", failed: "Failed", stopped: "Stopped" };

export function SessionOutcome({ session }: { session: SessionSummary }): JSX.Element | null {
  const { cost, running } = session;
  const outcome = running ? undefined : session.outcome;
  // Success is the usual outcome, so it does not take a line of its own.
  if (!cost && (!outcome || outcome === "done")) return null;
  return (
    <small className="last-run">
      {outcome && <span data-outcome={outcome}>{WORDS[outcome]}</span>}
      {cost ? `${outcome ? " · " : ""}${dollars(cost)}` : null}
    </small>
  );
}
