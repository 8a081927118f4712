/** What a session tells those who listen to its raw events, in the order in which it happened. */

import type { ErrorCode } from "../../protocol/errors.ts";
import type { DisplayEvent, Question } from "./agent.ts";

export type Disposition = "started" | "queued" | "handled";

export type Happening =
  /** One of pi's events, as the JSON that pi's command prints. */
  | { type: "record"; kind: string; json: string }
  /** `starts` says that it does not wait behind a run. */
  | { type: "queued"; prompt: string; starts: boolean }
  /** It left the queue without becoming a message. */
  | { type: "dropped"; prompt: string }
  | { type: "runStarted"; prompts: string[] }
  /** The agent has accepted a prompt. */
  | { type: "taken"; prompt: string; disposition: Disposition }
  /** The texts that wait behind the run. */
  | { type: "queue"; steering: string[]; followUp: string[] }
  | RunEnded
  /** `json` is pi's result. */
  | { type: "shellEnded"; id: string; json: string }
  | { type: "asked"; dialog: string; question: Omit<Question, "signal"> }
  | { type: "displayed"; event: DisplayEvent }
  | { type: "moved"; to: string }
  /** The agent was abandoned, so whatever it had begun will not end. */
  | { type: "abandoned" }
  /** Nothing more will come. */
  | { type: "over"; code: ErrorCode; message: string };

export interface RunEnded {
  type: "runEnded";
  run: string;
  /** Those that it was given. */
  prompts: string[];
  /** No other run follows. */
  idle: boolean;
  /** How pi's loop ended. Null if it never began. */
  settled: { aborted: boolean } | null;
}

export type Listener = (happening: Happening) => void;
