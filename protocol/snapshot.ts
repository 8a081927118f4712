/** The whole mutable state of a session, and a session's line in the list. */

import Type, { type Static } from "typebox";
import { Usage } from "./items.ts";
import { LiveItem } from "./live.ts";
import { Count, Id, Nullable, Time } from "./scalars.ts";

export const ThinkingLevel = Type.Enum(["off", "minimal", "low", "medium", "high", "xhigh", "max"]);
export type ThinkingLevel = Static<typeof ThinkingLevel>;

export const Model = Type.Object({
  provider: Type.String(),
  id: Type.String(),
  name: Type.String(),
  contextWindow: Count,
  thinkingLevels: Type.Array(ThinkingLevel),
});
export type Model = Static<typeof Model>;

/** When a prompt is due: at once, after the current turn's tools, or after the run. The queue is in this order. */
export const PromptMode = Type.Enum(["prompt", "steer", "followUp"]);
export type PromptMode = Static<typeof PromptMode>;

export const QueueEntry = Type.Object({
  id: Id,
  mode: PromptMode,
  preview: Type.String(),
  images: Count,
  /** The agent has it, so it can no longer be removed. */
  handed: Type.Boolean(),
});
export type QueueEntry = Static<typeof QueueEntry>;

/** A failed model request that will be tried again. */
export const Retry = Type.Object({ attempt: Count, maxAttempts: Count, at: Time, error: Type.String() });
export type Retry = Static<typeof Retry>;

/** Why the queue waits for `resume` or a new prompt. */
export const Pause = Type.Enum(["aborted", "interrupted", "failed"]);
export type Pause = Static<typeof Pause>;

export const Snapshot = Type.Object({
  session: Id,
  revision: Count,
  /** The newest finished item. */
  head: Nullable(Id),
  name: Nullable(Type.String()),
  cwd: Type.String(),
  phase: Type.Enum(["idle", "running", "retrying", "compacting"]),
  /** The run in progress, which `abort` names. */
  run: Nullable(Id),
  retry: Nullable(Retry),
  model: Nullable(Model),
  thinkingLevel: ThinkingLevel,
  /** The total for the whole session. */
  usage: Usage,
  /** The size of the model's context at its last reply. Unknown before the first, and after a compaction. */
  contextTokens: Nullable(Count),
  queue: Type.Array(QueueEntry),
  paused: Nullable(Pause),
  /** What keeps the session from running, and what to do about it. */
  problem: Nullable(Type.String()),
  live: Type.Array(LiveItem),
});
export type Snapshot = Static<typeof Snapshot>;

export const SessionSummary = Type.Object({
  id: Id,
  name: Nullable(Type.String()),
  /** The start of the first prompt. */
  preview: Nullable(Type.String()),
  cwd: Type.String(),
  running: Type.Boolean(),
  createdAt: Time,
  updatedAt: Time,
});
export type SessionSummary = Static<typeof SessionSummary>;

/** Sessions, the most recently changed first. `next` is the cursor of the following page. */
export const SessionPage = Type.Object({ sessions: Type.Array(SessionSummary), next: Nullable(Type.String()) });
export type SessionPage = Static<typeof SessionPage>;
