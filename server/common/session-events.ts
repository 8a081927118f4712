/** The raw events that a session sends to its listeners, in the order in which they happened. */

import type { Question } from "../../protocol/dialogs.ts";
import type { ErrorCode } from "../../protocol/errors.ts";
import type { DisplayEvent } from "./port/display.ts";
import type { AgentEvent } from "./port/from-agent.ts";

export type SessionEvent =
  | AgentEvent
  /** `starts` is true if the prompt starts a run at once, and false if it has to wait. */
  | { type: "queued"; prompt: string; starts: boolean }
  /** The prompt left the queue without becoming a message. */
  | { type: "dropped"; prompt: string }
  | { type: "runStarted"; prompts: string[] }
  /** The texts of the prompts that are waiting in the queue. */
  | { type: "queue"; steering: string[]; followUp: string[] }
  | RunEnded
  | { type: "asked"; dialog: string; question: Question }
  | { type: "displayed"; event: DisplayEvent }
  | { type: "moved"; to: string }
  /** The agent was abandoned, so no end event will come for anything that it had begun. */
  | { type: "abandoned" }
  /** No more events will come. */
  | { type: "over"; code: ErrorCode; message: string };

export interface RunEnded {
  type: "runEnded";
  run: string;
  /** The ids of the prompts that the run was given. */
  prompts: string[];
  /** No other run follows. */
  idle: boolean;
  /** How pi's loop ended. Null if the loop never began. */
  settled: { aborted: boolean } | null;
}

export type Listener = (event: SessionEvent) => void;
