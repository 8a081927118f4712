/** What is stored so that the result of any prompt can be read without searching the transcript. */

import type { Usage } from "../../protocol/items.ts";
import type { RunOutcome } from "../../protocol/result.ts";
import type { Pause } from "../../protocol/snapshot.ts";

export interface Ending {
  outcome: RunOutcome;
  error: string | null;
}

/** The work on one prompt, and on the prompts that steered it before it was answered. */
export interface PromptWork {
  prompt: string;
  /** The session's totals when the work began. */
  usageBefore: Usage;
  /** The session's totals when the work ended. Absent while it goes on. */
  usageAfter?: Usage | undefined;
  /** How the work ended or, while it goes on, how it would end if nothing more were stored. */
  ending?: Ending | undefined;
  /** The id of the item that holds the newest reply. */
  reply?: string | undefined;
  /** Absent until the model is given a prompt. An extension may handle a prompt without the model. */
  turn?: "asked" | "answered" | undefined;
}

/** A prompt that steered the work on an earlier one, and so shares its result. */
export interface JoinedPrompt {
  joins: string;
  usageBefore: Usage;
}

/** The part of a session's state that follows its newest work. Earlier work is in records. */
export interface Results {
  /** The session's head and the id of its run when this was written. */
  head: string | null;
  run: string | undefined;
  /** The prompt that was sent last, which may still be queued. */
  lastPrompt?: string | undefined;
  /** Whether it is still queued. The list needs this, and does not read the queue. */
  lastIsQueued?: boolean | undefined;
  work?: PromptWork | undefined;
}

/** The progress of a task that has an `outputSchema`. The schema and the accepted answer are in records. */
export interface OutputCheck {
  prompt: string;
  /** How many times the model has been asked again. */
  retries: number;
  /** The id of the newest reply that fitted the schema. */
  accepted?: string | undefined;
}

interface WithResults {
  head: string | null;
  run: { id: string } | null;
  results?: Results;
}

/** The outcome of a prompt that waits in a paused queue. */
export function outcomeOfPause(pause: Pause): RunOutcome {
  return pause === "aborted" ? "stopped" : "failed";
}

/** A node of an older release changes a session without updating `results`, which then no longer count. */
export function resultsOf({ head, run, results }: WithResults): Results | undefined {
  return results?.head === head && results.run === run?.id ? results : undefined;
}
