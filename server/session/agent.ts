/** What a session needs of an agent, and what it offers in return. pi is on the other side of these types. */

import type { BlockHeading, ToolStatus } from "../../protocol/live.ts";
import type { Model, Retry, ThinkingLevel } from "../../protocol/snapshot.ts";
import type { Change, Facts, NewEntry, NewSession, OpenCall, Prompt } from "../store/store.ts";

/** Something to show that is not stored. */
export type LiveEvent =
  | { type: "replyStarted"; id: string }
  /** `block` is any number that tells the reply's blocks apart. */
  | { type: "replyGrew"; id: string; block: number; heading: BlockHeading; text: string }
  | { type: "toolStarted"; id: string; callId: string; name: string }
  /** The status stays "running" until the result is stored. */
  | { type: "toolOutput"; id: string; text: string; status: ToolStatus };

/** A wait inside or between runs. */
export type Activity = { phase: "retrying"; retry: Retry } | { phase: "compacting" } | null;

/** An entry that comes from Pier and not from the model. */
export type Amendment = { type: "name"; name: string } | { type: "notice"; code: string; text: string };

export interface AgentHost {
  show(event: LiveEvent): void;
  showActivity(activity: Activity): void;
  /** Stores whatever `drain` returns. The agent does nothing that depends on it until this resolves. */
  save(): Promise<void>;
  /** Called before any run goes ahead, including one that an extension starts. */
  runStarted(): Promise<void>;
  /** Hands over the next steering prompt, if there is one and the agent accepts it. */
  takeSteer(accepts: (prompt: Prompt) => boolean): Promise<Prompt | undefined>;
}

export interface Agent {
  readonly idle: boolean;
  /** Starts the extensions. The agent does not call its host before this. */
  start(): void;
  /** Resolves when the run has settled. Without a prompt, finishes the turn that was interrupted. */
  run(prompt: Prompt | undefined, signal: AbortSignal): Promise<void>;
  /** Resolves when the run that an extension started has settled. */
  follow(signal: AbortSignal): Promise<void>;
  setModel(name: string): Promise<void>;
  setThinkingLevel(level: ThinkingLevel): void;
  amend(amendment: Amendment): void;
  /** Returns what has happened since the last call. */
  drain(): Change;
  /** Stops any run and ends the agent's children. */
  close(): Promise<void>;
}

export interface DraftOptions {
  cwd: string;
  name?: string | undefined;
  model?: string | undefined;
  thinkingLevel?: ThinkingLevel | undefined;
}

/** A new session that is not stored yet. */
export interface Draft {
  session: NewSession;
  facts: Facts;
  entries: NewEntry[];
}

/** What a session file adds to a session. */
export interface Addition {
  facts: Facts;
  entries: NewEntry[];
  /** How many of the file's own entries are new. */
  added: number;
  /** The file does not go on from the session's head, which is now on another branch. */
  diverged: boolean;
  preview: string | null;
  /** When the file's last entry was made, or 0. */
  time: number;
}

/** One of pi's session files, read whole and found sound. */
export interface SessionFile {
  session: NewSession;
  warnings: string[];
  /** @param stored Undefined for a session that the store does not have. */
  beyond(stored?: { facts: Facts; entries: AsyncIterable<string[]> }): Promise<Addition>;
}

export interface Agents {
  readFile(bytes: AsyncIterable<Uint8Array>): Promise<SessionFile>;
  renderHtml(jsonl: AsyncIterable<string>): Promise<Uint8Array>;
  models(): Promise<Model[]>;
  draft(options: DraftOptions): Promise<Draft>;
  open(session: NewSession, facts: Facts, entries: AsyncIterable<string[]>, host: AgentHost): Promise<Agent>;
  /** With no agent loaded, appends a result for each open call and then the amendments. */
  amend(facts: Facts, calls: OpenCall[], amendments: Amendment[]): Change;
}
