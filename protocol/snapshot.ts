/** The whole mutable state of a session, and a session's line in the list. */

import Type, { type Static } from "typebox";
import { Dialog } from "./dialogs.ts";
import { Usage } from "./items.ts";
import { LiveItem } from "./live.ts";
import { Actor } from "./people.ts";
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
  by: Actor,
  /** The agent has it, so it can no longer be removed. */
  handed: Type.Boolean(),
});
export type QueueEntry = Static<typeof QueueEntry>;

/** A failed model request that will be tried again. */
export const Retry = Type.Object({ attempt: Count, maxAttempts: Count, at: Time, error: Type.String() });
export type Retry = Static<typeof Retry>;

/** Why the queue waits for `resume` or a new prompt. */
export const Pause = Type.Enum(["aborted", "interrupted", "failed", "capped"]);
export type Pause = Static<typeof Pause>;

/** Under "ask", a tool that is not read-only waits for a person. */
export const Approvals = Type.Enum(["off", "ask"]);
export type Approvals = Static<typeof Approvals>;

/** Whether the project's own `.pi/` is loaded. It is not while that is "undecided". */
export const Trust = Type.Enum(["trusted", "untrusted", "undecided"]);
export type Trust = Static<typeof Trust>;

export const Snapshot = Type.Object({
  session: Id,
  revision: Count,
  /** The newest finished item. */
  head: Nullable(Id),
  /** Rises whenever the head moves to an item that does not follow from it. */
  branch: Count,
  name: Nullable(Type.String()),
  /** The start of the first prompt, which stands in for a name. */
  preview: Nullable(Type.String()),
  cwd: Type.String(),
  archived: Type.Boolean(),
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
  dialogs: Type.Array(Dialog),
  approvals: Approvals,
  /** The tools that no longer ask. */
  allowedTools: Type.Array(Type.String()),
  /** In US dollars. */
  spendingCap: Nullable(Type.Number()),
  /** Null for a project with nothing that needs trust. */
  trust: Nullable(Trust),
  /** In a chat conversation, the replies that could not be delivered. */
  undelivered: Count,
  /** What keeps the session from running, and what to do about it. */
  problem: Nullable(Type.String()),
  /** The error code that a prompt would be refused with, while there is a problem. */
  problemCode: Nullable(Type.String()),
  live: Type.Array(LiveItem),
});
export type Snapshot = Static<typeof Snapshot>;

export const SessionSummary = Type.Object({
  id: Id,
  name: Nullable(Type.String()),
  /** The start of the first prompt. */
  preview: Nullable(Type.String()),
  cwd: Type.String(),
  head: Nullable(Id),
  running: Type.Boolean(),
  /** A dialog is open. */
  waiting: Type.Boolean(),
  archived: Type.Boolean(),
  createdAt: Time,
  updatedAt: Time,
});
export type SessionSummary = Static<typeof SessionSummary>;

/** Sessions, the most recently changed first. `next` is the cursor of the following page. */
export const SessionPage = Type.Object({ sessions: Type.Array(SessionSummary), next: Nullable(Type.String()) });
export type SessionPage = Static<typeof SessionPage>;
