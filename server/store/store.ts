/** What Pier keeps, and the interface of the database that keeps it. */

import type { Image } from "../../protocol/commands.ts";
import type { Item, Usage } from "../../protocol/items.ts";
import type { Model, Pause, PromptMode, SessionPage, ThinkingLevel } from "../../protocol/snapshot.ts";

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

/** Why the agent runs: for a queued prompt, to finish an interrupted turn, or because an extension started it. */
export type Task = { type: "prompt"; id: string } | { type: "continue" } | { type: "extension" };

export interface Run {
  id: string;
  task: Task;
}

export interface Interruption {
  /** The model still owed a reply. */
  midTurn: boolean;
  /** When the run was last known to be alive. */
  at: number;
}

export interface SessionState extends Facts {
  preview: string | null;
  /** Stored before the run starts. One that is found here with nobody running it was cut short. */
  run: Run | null;
  paused: Pause | null;
  /** Set from recovery until the next run starts. */
  interruption: Interruption | null;
  /** How often the current prompt has been resumed with nobody asking. */
  resumes: number;
}

export const AT_REST = { preview: null, run: null, paused: null, interruption: null, resumes: 0 } as const;

/** One of pi's session entries. */
export interface NewEntry {
  id: string;
  /** The entry as pi would write it to a file. */
  json: string;
  /** How viewers see it. Absent for an entry that is not shown. */
  item?: Item;
  /** What the item refers to. */
  values: LargeValue[];
}

export interface LargeValue {
  id: string;
  data: Uint8Array;
}

export interface Prompt {
  id: string;
  text: string;
  images: Image[];
}

export interface QueuedPrompt {
  id: string;
  mode: PromptMode;
  preview: string;
  images: number;
  /** An extension may have acted on it, so it is never run again after a crash. */
  started: boolean;
}

/** A tool call whose result has no entry yet. */
export interface OpenCall {
  /** The id of its live item. */
  id: string;
  /** Its place among the calls of its reply. */
  position: number;
  callId: string;
  name: string;
  /** pi's result message as JSON, once the call has ended. */
  result: string | null;
}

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

/** Each method that writes takes effect whole or not at all, however large, and is durable when it resolves. */
export interface Store {
  create(session: NewSession, first: Write): Promise<void>;
  read(session: string): Promise<StoredSession | undefined>;
  /** Makes the caller the only writer, and returns the epoch that proves it. */
  claim(session: string): Promise<number>;
  /** Rejects, having changed nothing, unless `epoch` is the latest one claimed. */
  write(session: string, epoch: number, write: Write): Promise<void>;
  delete(session: string, receipt: Receipt | undefined): Promise<void>;

  list(cursor: string | undefined): Promise<SessionPage>;
  /** The ids of the sessions whose state has a run. */
  running(): Promise<string[]>;
  interruptedSince(time: number): Promise<string[]>;
  markAlive(sessions: string[], time: number): Promise<void>;
  /** Frees the space of whatever a crash left half made or half deleted. */
  sweep(): Promise<void>;

  /** The page of items that ends with `from`, oldest first. Empty if there is no such item. */
  page(session: string, from: string): Promise<Item[]>;
  /** Up to one chunk of a large value. Empty at its end, and undefined if there is no such value or offset. */
  chunk(session: string, value: string, offset: number): Promise<Uint8Array | undefined>;
  /** The JSON of every entry in the order of appending, in batches. */
  entries(session: string): AsyncIterable<string[]>;
  prompt(session: string, id: string): Promise<Prompt>;
  /** In the order of the calls. */
  openCalls(session: string): Promise<OpenCall[]>;
  receipt(scope: string, key: string): Promise<Receipt | undefined>;

  close(): Promise<void>;
}
