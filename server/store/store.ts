/** What Pier keeps, and the interface of the database that keeps it. */

import type { Image } from "../../protocol/commands.ts";
import { PierError } from "../../protocol/errors.ts";
import type { TreeNode } from "../../protocol/finding.ts";
import type { Item, Usage } from "../../protocol/items.ts";
import type { Actor } from "../../protocol/people.ts";
import type {
  Approvals,
  Model,
  Pause,
  PromptMode,
  SessionPage,
  SessionSummary,
  ThinkingLevel,
} from "../../protocol/snapshot.ts";
import type { LinkStore } from "./links.ts";
import type { ChatRecord, RecordChanges, RecordKey, RecordQuery } from "./records.ts";

/** What follows from pi's entries. It is stored beside them, so that reading a session needs no agent. */
export interface Facts {
  name: string | null;
  /** The entry that pi appends to. */
  leaf: string | null;
  /** The leaf's nearest visible ancestor, or the leaf itself. */
  head: string | null;
  model: Model | null;
  thinkingLevel: ThinkingLevel;
  usage: Usage;
  contextTokens: number | null;
}

/** Work that needs the agent to itself, and is no part of the exchange with the model. */
export type Chore =
  | { type: "compact"; instructions: string | undefined }
  | { type: "navigate"; item: string; tip: boolean; summarize: boolean };

/** Why the agent runs: for a queued prompt, to finish an interrupted turn, because an extension started it, or a chore. */
export type Task = { type: "prompt"; id: string } | { type: "continue" } | { type: "extension" } | Chore;

export interface Run {
  id: string;
  task: Task;
  stoppedBy?: Actor;
  /** It ended by itself during a drain, and its record stands only for the queue behind it. */
  finished?: boolean;
}

export interface Interruption {
  /** The model still owed a reply. */
  midTurn: boolean;
  /** When the run was last known to be alive. */
  at: number;
  /** The run's id, unless it had done its work. Resumed unattended, it keeps that id, so that an abort still finds it. */
  run: string | null;
  /** Nothing was cut short, so another node can safely go on with the queue. */
  clean?: boolean | undefined;
}

/** What the owner has chosen for a session. A fork inherits it. */
export interface Choices {
  /** Null follows the server's setting. */
  approvals: Approvals | null;
  spendingCap: number | null;
  /** Null follows the server's setting and pi's saved decisions. */
  trusted: boolean | null;
}

/** Those of pi's settings that have been changed for one session. */
export interface Tuning {
  steeringMode?: "all" | "one-at-a-time";
  followUpMode?: "all" | "one-at-a-time";
  autoCompaction?: boolean;
  autoRetry?: boolean;
}

/** A turn that a chat message began. Its reply goes to the chat. */
export interface ChatTurn {
  sender: { id: string; displayName: string };
  /** The platform's id of that message. */
  replyTo: string;
  /** The bot was spoken to, and may not stay silent. */
  addressed: boolean;
  /** It was shown the messages after this number. */
  since: number;
  silent?: boolean;
  /** Its final text, while the owner's steering prompt waits and may replace it. */
  held?: string | undefined;
  answered?: boolean;
  /** The ids of what is to go with the reply. */
  attachments?: string[];
}

/** What makes a session a chat platform's conversation. */
export interface Chat {
  plugin: string;
  conversation: { id: string; kind: "group" | "direct"; title?: string | undefined };
  /** Null follows the server's setting. */
  activation: "mention" | "always" | "off" | null;
  /** The last number given to one of its records, and that of the last message that a turn was shown. */
  counter: number;
  seen: number;
  turn: ChatTurn | null;
  /** When the bot last spoke, to whom, and how many messages have come since. */
  lastReply: { at: number; to: string; since: number } | null;
  /** Replies that wait to be sent, and those that were given up on. */
  unsent: number;
  undelivered: number;
  /** A turn waits because the agent could not be loaded. */
  stalled?: boolean;
}

export interface SessionState extends Facts, Choices {
  preview: string | null;
  archived: boolean;
  allowedTools: readonly string[];
  tuning: Tuning;
  chat: Chat | null;
  /** How often the head has moved to an item that did not follow from it. */
  branch: number;
  /** The ids of the open calls that are people's shell commands. Like a run, they call for recovery after a crash. */
  shells: readonly string[];
  /** Stored before the run starts. One that is found here with nobody running it was cut short. */
  run: Run | null;
  paused: Pause | null;
  /** Set from recovery, or from reaching the spending cap, until the agent goes on. */
  interruption: Interruption | null;
  /** How often the current prompt has been resumed with nobody asking. */
  resumes: number;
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

/** Whether somebody has to take the session up if its owner dies. */
export function hasWork(state: SessionState): boolean {
  const { run, shells, paused, interruption } = state;
  const handedOver = paused === "interrupted" && interruption?.clean === true;
  return run !== null || shells.length > 0 || handedOver || chatNeedsAttention(state);
}

/** A conversation has nobody at hand, so Pier itself sends its replies and gets it going again. */
export function chatNeedsAttention({ chat, paused }: SessionState): boolean {
  return chat !== null && (chat.unsent > 0 || chat.stalled === true || paused === "interrupted");
}

/** One of pi's session entries. */
export interface NewEntry {
  id: string;
  /** The entry as pi would write it to a file. */
  json: string;
  /** How viewers see it. Absent for an entry that is not shown. */
  item?: Item;
  /** What the item refers to. */
  values: LargeValue[];
  /** All of the item's text, for searching. */
  text?: string;
}

export interface LargeValue {
  id: string;
  data: Uint8Array;
}

export interface Prompt {
  id: string;
  text: string;
  images: Image[];
  by: Actor;
  turn?: ChatTurn | undefined;
  /** The user item that this is sent in place of, on a new branch. */
  editing?: { item: string; keepImages: boolean } | undefined;
}

export interface QueuedPrompt {
  id: string;
  mode: PromptMode;
  preview: string;
  images: number;
  by: Actor;
  /** An extension may have acted on it, so it is never run again after a crash. */
  started: boolean;
}

export interface ShellCommand {
  command: string;
  /** Keep it from the model. */
  exclude: boolean;
  by: Actor;
}

/** A tool call, or a person's shell command, whose result has no entry yet. */
export type OpenCall = {
  /** The id of its live item. */ id: string;
  /** Its place among the calls of its reply, or among the commands. */
  position: number;
  /** pi's result message as JSON, once the call has ended. */
  result: string | null;
} & ({ callId: string; name: string; shell?: undefined } | { shell: ShellCommand });

/** Proof that the command with this key took effect. */
export interface Receipt {
  /** The session that the key belongs to, or "" for a command that makes one. */
  scope: string;
  key: string;
  /** A hash of the command, to notice a key that is used for another. */
  digest: string;
  /** The id of what the command made, or "". */
  outcome: string;
}

/** Everything that one transaction does to a session. */
export interface Change {
  state?: Partial<SessionState>;
  cwd?: string;
  entries?: NewEntry[];
  enqueue?: { queued: QueuedPrompt; prompt: Prompt };
  /** New values of `QueuedPrompt.started`, by id. */
  started?: ReadonlyMap<string, boolean>;
  dequeue?: string[];
  /** Added, or replaced by id. */
  openCalls?: OpenCall[];
  closeCalls?: string[];
  /** Those that no item refers to. */
  values?: LargeValue[];
  records?: RecordChanges;
  receipt?: Receipt;
}

/** A change as the store takes it, with the whole state that results. */
export interface Write extends Change {
  state: SessionState;
  time: number;
}

export interface NewSession {
  id: string;
  cwd: string;
  /** The first line of pi's session file. */
  header: string;
  createdAt: number;
}

/** The header names the directory in which the session began. pi is to be given the one that it has now. */
export function headerOf({ header, cwd }: NewSession): string {
  return JSON.stringify({ ...JSON.parse(header), cwd });
}

export interface StoredSession extends NewSession {
  /** Rises whenever a process claims the session. */
  epoch: number;
  /** The last write, or the last sign of life from its run. */
  aliveAt: number;
  state: SessionState;
  /** In the order of arrival. */
  queue: QueuedPrompt[];
}

export interface Query {
  /** Every one must occur, with its words in order. */
  phrases: string[];
  /** The last word may be the start of a longer one. */
  prefix: boolean;
  among: "names" | "items";
  session: string | undefined;
  /** Go on after this match. */
  after: { session: string; item: string | null } | undefined;
  limit: number;
}

export interface Match {
  session: SessionSummary;
  item: string | null;
}

export interface ListFilter {
  cursor?: string | undefined;
  archived?: boolean | undefined;
  /** This session alone, archived or not. */
  only?: string | undefined;
}

/** Each method that writes takes effect whole or not at all, however large, and is durable when it resolves. */
export interface Store extends LinkStore {
  create(session: NewSession, first: Write): Promise<void>;
  read(session: string): Promise<StoredSession | undefined>;
  /** Makes the caller the only writer, and returns the epoch that proves it. */
  claim(session: string): Promise<number>;
  /** Rejects, having changed nothing, unless `epoch` is the latest one claimed. */
  write(session: string, epoch: number, write: Write): Promise<void>;
  delete(session: string, receipt: Receipt | undefined): Promise<void>;

  list(filter: ListFilter): Promise<SessionPage>;
  /** The newest first. */
  search(query: Query): Promise<Match[]>;
  /** The ids of the sessions that have work left; see `hasWork`. */
  running(): Promise<string[]>;
  interruptedSince(time: number): Promise<string[]>;
  markAlive(sessions: string[], time: number): Promise<void>;
  /** Frees the space of whatever a crash left half made or half deleted. */
  sweep(): Promise<void>;

  item(session: string, id: string): Promise<Item | undefined>;
  /** The page of items that ends with `from`, oldest first. Empty if there is no such item. */
  page(session: string, from: string): Promise<Item[]>;
  /** The page that starts with `from`, and follows the newest child of each item. */
  pageAfter(session: string, from: string): Promise<Item[]>;
  /** A page of the items of all branches, in the order of appending. */
  tree(session: string, after: string | undefined): Promise<TreeNode[]>;
  /** The items that have the same parent as this one, itself included, oldest first. */
  siblings(session: string, item: string): Promise<TreeNode[]>;
  /** Up to one chunk of a large value. Empty at its end, and undefined if there is no such value or offset. */
  chunk(session: string, value: string, offset: number): Promise<Uint8Array | undefined>;
  /** The JSON of every entry in the order of appending, in batches. */
  entries(session: string): AsyncIterable<string[]>;
  prompt(session: string, id: string): Promise<Prompt>;
  /** In the order of the calls. */
  openCalls(session: string): Promise<OpenCall[]>;
  record(key: RecordKey): Promise<ChatRecord | undefined>;
  /** The newest first, unless it says otherwise. */
  records(query: RecordQuery): Promise<ChatRecord[]>;
  receipt(scope: string, key: string): Promise<Receipt | undefined>;

  close(): Promise<void>;
}

export function notQueued(): PierError {
  return new PierError("not_found", "That prompt is not in the queue. It has run, or was removed.");
}

export class Superseded extends PierError {}

export function superseded(): PierError {
  return new Superseded("unavailable", "The session was deleted, or another process has taken it over.");
}
