/** The whole mutable state of a session, and a session's line in the list. */

import Type, { type Static } from "typebox";
import { Dialog } from "./dialogs.ts";
import { Usage } from "./items.ts";
import { LiveItem } from "./live.ts";
import { Actor, UserName } from "./people.ts";
import { RunOutcome } from "./result.ts";
import { Count, Id, Nullable, Time } from "./scalars.ts";

export const ThinkingLevel = Type.Enum(["off", "minimal", "low", "medium", "high", "xhigh", "max"]);
export type ThinkingLevel = Static<typeof ThinkingLevel>;

export const Model = Type.Object({
  provider: Type.String(),
  id: Type.String(),
  name: Type.String(),
  contextWindow: Count,
  thinkingLevels: Type.Array(ThinkingLevel),
  /** pi knows no price for this model, so using it never counts towards a spending cap. */
  unpriced: Type.Optional(Type.Boolean()),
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
  /** The prompt has been handed to the agent, so it can no longer be removed. */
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

/** Whether the project's own `.pi/` is loaded. It is not loaded while trust is "undecided". */
export const Trust = Type.Enum(["trusted", "untrusted", "undecided"]);
export type Trust = Static<typeof Trust>;

/** An extension that pi could not load. The agent runs without it, and so without any guard that it holds. */
export const ExtensionError = Type.Object({ path: Type.String(), error: Type.String() });
export type ExtensionError = Static<typeof ExtensionError>;

/** The session runs in a sandbox, in a clone or a copy of its project. Its directory is `root`, or is inside it. */
export const Sandbox = Type.Object({
  root: Type.String(),
  /** What `root` was cloned or copied from. */
  source: Type.String(),
  /** The project's branch that takes the sandbox's commits, and the commit at which the clone began. Null for a copy. */
  clone: Nullable(Type.Object({ branch: Type.String(), commit: Type.String() })),
  /** What this session may reach, besides the domains that the server allows for all. */
  allowedDomains: Type.Array(Type.String()),
  /** The hosts that it was refused most lately. */
  refusedHosts: Type.Array(Type.String()),
});
export type Sandbox = Static<typeof Sandbox>;

/** A git worktree that Pier made. The session's directory is the worktree, or is inside it. */
export const Worktree = Type.Object({
  path: Type.String(),
  /** The project's own checkout. */
  repository: Type.String(),
  /** The branch that was made for the worktree. */
  branch: Type.String(),
  /** What the branch was made from, as it was named, and as a commit's id. */
  base: Type.String(),
  commit: Type.String(),
});
export type Worktree = Static<typeof Worktree>;

/** `number` tells a session's terminals apart for people. It is free again once the terminal has ended. */
export const OpenTerminal = Type.Object({ id: Id, number: Count });
export type OpenTerminal = Static<typeof OpenTerminal>;

/** pi in somebody's terminal runs the session, on that person's machine. */
export const Hold = Type.Object({
  by: Actor,
  machine: Type.String(),
  /** While it is false, nobody knows what the terminal is doing, and prompts wait for it. */
  reachable: Type.Boolean(),
  /** The ids of the links whose users may drive. Every other guest only views. */
  drivers: Type.Array(Id),
  /** An extension shows a screen of its own, which can be used only in the terminal. */
  customScreen: Type.Boolean(),
});
export type Hold = Static<typeof Hold>;

export const Snapshot = Type.Object({
  session: Id,
  revision: Count,
  /** The newest finished item. */
  head: Nullable(Id),
  /** Rises whenever the head moves to an item that does not descend from the previous head. */
  branch: Count,
  name: Nullable(Type.String()),
  /** The start of the first prompt, which stands in for a name. */
  preview: Nullable(Type.String()),
  cwd: Type.String(),
  worktree: Type.Optional(Worktree),
  sandbox: Type.Optional(Sandbox),
  archived: Type.Boolean(),
  phase: Type.Enum(["idle", "running", "retrying", "compacting"]),
  /** When the phase began, unless it is "idle". */
  phaseSince: Type.Optional(Time),
  /** When the model's provider was asked, or last heard from. Present only while it has been silent for long. */
  silentSince: Type.Optional(Time),
  /** The run in progress, which `abort` names. */
  run: Nullable(Id),
  /** Present if other sessions were running in this directory when the run began: how many. */
  othersRunning: Type.Optional(Count),
  retry: Nullable(Retry),
  /** Present while the agent is slow to start. `waiting` says that every worker is busy, so it has not begun to. */
  starting: Type.Optional(Type.Object({ since: Time, waiting: Type.Boolean() })),
  /** Present if extensions failed when the agent was last loaded. */
  extensionErrors: Type.Optional(Type.Array(ExtensionError)),
  model: Nullable(Model),
  thinkingLevel: ThinkingLevel,
  /** The total for the whole session. */
  usage: Usage,
  /** The size of the model's context at its last reply. Null before the first reply, and after a compaction. */
  contextTokens: Nullable(Count),
  queue: Type.Array(QueueEntry),
  paused: Nullable(Pause),
  dialogs: Type.Array(Dialog),
  approvals: Approvals,
  /** The tools that no longer need approval. */
  allowedTools: Type.Array(Type.String()),
  /** In US dollars. */
  spendingCap: Nullable(Type.Number()),
  /** The session's owner has spent their monthly budget, which stops the session as its cap does. */
  overBudget: Type.Optional(Type.Boolean()),
  /** Null for a project with nothing that needs trust. */
  trust: Nullable(Trust),
  /** In a chat conversation, the replies that could not be delivered. */
  undelivered: Count,
  /** What keeps the session from running, and what to do about it. */
  problem: Nullable(Type.String()),
  /** The error code that a prompt would be refused with, while there is a problem. */
  problemCode: Nullable(Type.String()),
  /** Present if the session has terminals. */
  terminals: Type.Optional(Type.Array(OpenTerminal)),
  hold: Type.Optional(Hold),
  /** Present if pi has gone on outside Pier, and the owner has yet to choose a branch: the newest item of pi's. */
  otherBranch: Type.Optional(Id),
  live: Type.Array(LiveItem),
});
export type Snapshot = Static<typeof Snapshot>;

export const SessionSummary = Type.Object({
  id: Id,
  name: Nullable(Type.String()),
  /** The start of the first prompt. */
  preview: Nullable(Type.String()),
  cwd: Type.String(),
  worktree: Type.Optional(Worktree),
  sandbox: Type.Optional(Sandbox),
  head: Nullable(Id),
  running: Type.Boolean(),
  /** A dialog is open. */
  waiting: Type.Boolean(),
  /** Present while a terminal holds the session: the name of its machine. */
  heldOn: Type.Optional(Type.String()),
  /** How the work on the last prompt ended. Absent while it goes on, and if no prompt has run on this server. */
  outcome: Type.Optional(RunOutcome),
  /** What the whole session has cost, in US dollars. */
  cost: Type.Optional(Type.Number()),
  archived: Type.Boolean(),
  /** The account that owns the session. Absent for a session of the owner token's. */
  owner: Type.Optional(UserName),
  /** The name of the person who owned the session until they were removed. Only admins get it. */
  formerOwner: Type.Optional(Type.String()),
  /** The session that this one was forked from, which may be gone. A guest is not told. */
  forkOf: Type.Optional(Id),
  createdAt: Time,
  updatedAt: Time,
});
export type SessionSummary = Static<typeof SessionSummary>;

/** Sessions, the most recently changed first. `next` is the cursor of the following page. */
export const SessionPage = Type.Object({ sessions: Type.Array(SessionSummary), next: Nullable(Type.String()) });
export type SessionPage = Static<typeof SessionPage>;
