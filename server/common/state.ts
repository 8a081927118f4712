/** What is stored of a session, and the changes that can be made to it. */

import type { Usage } from "../../protocol/items.ts";
import type { Actor } from "../../protocol/people.ts";
import type { Approvals, Pause, PromptMode, Sandbox, Worktree } from "../../protocol/snapshot.ts";
import type { Facts, LargeValue, NewEntry, NewSession, OpenCall } from "./entries.ts";
import type { OutputCheck, Results } from "./results.ts";
import type { PromptContent, Task, Tuning } from "./work.ts";

export interface Run {
  id: string;
  task: Task;
  stoppedBy?: Actor;
  /** The run ended by itself during a shutdown. Its record is kept only so that recovery finds the queued prompts. */
  finished?: boolean;
}

export interface Interruption {
  /** The model had not yet finished replying. */
  midTurn: boolean;
  /** When the run was last known to be alive. */
  at: number;
  /**
   * The run's id, or null if the run had finished its work. A run that is resumed automatically keeps this id, so that
   * an abort still finds it.
   */
  run: string | null;
  /** No turn was left unfinished, so another node can safely go on with the queue. */
  clean?: boolean | undefined;
}

/** What the owner has chosen for a session. A fork inherits these choices. */
export interface Choices {
  /** Null follows the server's setting. */
  approvals: Approvals | null;
  spendingCap: number | null;
  /** Null follows the server's setting and pi's saved decisions. */
  trusted: boolean | null;
}

/** A turn that a chat message began. Its reply goes to the chat. */
export interface ChatTurn {
  sender: { id: string; displayName: string };
  /** The platform's id of the message that began the turn. */
  replyTo: string;
  /** The message was addressed to the bot, so the bot must reply. */
  addressed: boolean;
  /** The turn was shown the chat messages whose numbers are higher than this. */
  since: number;
  silent?: boolean;
  /** The turn's final text, held back while a steering prompt from the owner is waiting and may replace it. */
  held?: string | undefined;
  answered?: boolean;
  /** The ids of the attachments to send with the reply. */
  attachments?: string[];
}

/** The extra state of a session that is a conversation on a chat platform. */
export interface Chat {
  plugin: string;
  conversation: { id: string; kind: "group" | "direct"; title?: string | undefined };
  /** Null follows the server's setting. */
  activation: "mention" | "always" | "off" | null;
  /** `counter` is the number of the newest chat record. `seen` is the number of the last message shown to a turn. */
  counter: number;
  seen: number;
  turn: ChatTurn | null;
  /** When the bot last spoke, to whom, and how many messages have come since. */
  lastReply: { at: number; to: string; since: number } | null;
  /** `unsent` counts the replies that wait to be sent. `undelivered` counts the replies that Pier gave up sending. */
  unsent: number;
  undelivered: number;
  /** A turn waits because the agent could not be loaded. */
  stalled?: boolean;
}

/** A terminal's claim to run the session. It outlasts a lost connection and a restart, since laptops sleep. */
export interface StoredHold {
  /** The id that the terminal gives as `holder`. */
  id: string;
  by: Actor;
  machine: string;
  /** The ids of the links and accounts whose users may drive. */
  drivers: string[];
}

/** A session's part of the outbox of notifications. */
export interface Notifications {
  /** The number of the newest event. */
  counter: number;
  /** How many records wait to be sent to each receiver, by the receiver's id. */
  unsent: Record<string, number>;
}

export interface SessionState extends Facts, Choices {
  preview: string | null;
  archived: boolean;
  allowedTools: readonly string[];
  tuning: Tuning;
  chat: Chat | null;
  /** How many times the head has moved to an item that does not descend from the previous head. */
  branch: number;
  /** The ids of the open calls that are people's shell commands. Like a run, they need recovery after a crash. */
  shells: readonly string[];
  /** Stored before the run starts. If a run is stored here but no process is running it, it was interrupted. */
  run: Run | null;
  paused: Pause | null;
  /** Set by recovery, or when the spending cap or a lost directory stops a run. Cleared when the agent goes on. */
  interruption: Interruption | null;
  /** How many times the current prompt has been resumed automatically. */
  resumes: number;
  results?: Results;
  outputCheck?: OutputCheck;
  worktree?: Worktree | undefined;
  /** Once set, it is never cleared. */
  sandbox?: Sandbox | undefined;
  hold?: StoredHold | undefined;
  /** The end of what pi has added outside Pier, after the session had gone on here too. */
  otherBranch?: { leaf: string; head: string } | undefined;
  /** The session has stalled a shared worker, so its agent always gets a worker of its own. */
  ownWorker?: boolean;
  notifications?: Notifications;
}

export const AT_REST: Omit<SessionState, keyof Facts> = {
  preview: null,
  archived: false,
  approvals: null,
  allowedTools: [],
  tuning: {},
  chat: null,
  spendingCap: null,
  trusted: null,
  branch: 0,
  shells: [],
  run: null,
  paused: null,
  interruption: null,
  resumes: 0,
};

/** Whether another node has to take the session over if the node that owns it dies. */
export function hasWork(state: SessionState): boolean {
  const { run, shells, paused, interruption } = state;
  const handedOver = paused === "interrupted" && interruption?.clean === true;
  const mustNotify = Object.keys(state.notifications?.unsent ?? {}).length > 0;
  return run !== null || shells.length > 0 || handedOver || mustNotify || chatNeedsAttention(state);
}

/** No person looks after a chat conversation, so Pier itself must send its waiting replies and restart it. */
export function chatNeedsAttention({ chat, paused }: SessionState): boolean {
  return chat !== null && (chat.unsent > 0 || chat.stalled === true || paused === "interrupted");
}

export interface Prompt extends PromptContent {
  turn?: ChatTurn | undefined;
  /** The JSON Schema that the answer must fit, as JSON. */
  outputSchema?: string | undefined;
  /** If an extension has failed to load, a person is asked before this runs. */
  askIfExtensionsFail?: boolean | undefined;
}

export interface QueuedPrompt {
  id: string;
  mode: PromptMode;
  preview: string;
  images: number;
  by: Actor;
  /** An extension may have acted on this prompt, so the prompt is never run again after a crash. */
  started: boolean;
}

/** Proof that the command with this key took effect. */
export interface Receipt {
  /** The session that the key belongs to, or "" for a command that makes one. */
  scope: string;
  key: string;
  /** A hash of the command, to detect a key that is reused for a different command. */
  digest: string;
  /** The id of what the command made, or "". */
  outcome: string;
}

export interface RecordKey {
  session: string;
  kind: string;
  id: string;
}

export interface ChatRecord<Value = unknown> extends RecordKey {
  /** Orders the records of one kind. */
  sequence: number;
  /** A second key by which to find the record. It also works across sessions. */
  tag: string;
  value: Value;
}

export interface RecordChanges {
  /** Added, or replaced by key. */
  put?: ChatRecord[];
  remove?: RecordKey[];
}

export interface Spending {
  /** As "provider/id". */
  model: string;
  usage: Usage;
}

/** Everything that one transaction does to a session. */
export interface Change {
  state?: Partial<SessionState>;
  cwd?: string;
  entries?: NewEntry[];
  enqueue?: { queued: QueuedPrompt; prompt: Prompt };
  /** Takes the place of the queued prompt that has the same id. */
  requeue?: { queued: QueuedPrompt; prompt: Prompt };
  /** New values of `QueuedPrompt.started`, by id. */
  started?: Record<string, boolean>;
  dequeue?: string[];
  /** Steers that become the first follow-ups, in this order. */
  demote?: string[];
  /** Added, or replaced by id. */
  openCalls?: OpenCall[];
  closeCalls?: string[];
  /** Large values that no item refers to. */
  values?: LargeValue[];
  records?: RecordChanges;
  receipt?: Receipt;
  /** What a call to a model has just cost. It is added to the usage of the session's owner. */
  spent?: Spending;
  /** The change is no use of the session, so it does not put off the unloading of an idle one. */
  background?: boolean;
}

/** A change to what a session keeps beside its transcript, for a chat, its notifications or its sandbox. */
export type RecordsChange = Pick<Change, "records" | "values" | "background"> & {
  state?: Partial<Pick<SessionState, "chat" | "notifications" | "sandbox">>;
};

/** A change as the store takes it, with the whole state that results. */
export interface Write extends Change {
  state: SessionState;
  time: number;
}

export interface StoredSession extends NewSession {
  /** The account whose limits hold for the session, or `OWNER_TOKEN`. It owns the session, unless it was removed. */
  user: string;
  /** Increases whenever a process claims the session. */
  epoch: number;
  /** The time of the last write, or the last time that the session's run was marked as alive. */
  aliveAt: number;
  state: SessionState;
  /** In the order of arrival. */
  queue: QueuedPrompt[];
}
