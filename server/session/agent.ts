/** What a session needs of an agent, and what it offers in return. pi is on the other side of these types. */

import type { Answer, Dialog, Notification, Panel } from "../../protocol/dialogs.ts";
import type { SlashCommand } from "../../protocol/finding.ts";
import type { BlockHeading, ToolStatus } from "../../protocol/live.ts";
import type { Actor } from "../../protocol/people.ts";
import type { Model, Retry, ThinkingLevel, Trust } from "../../protocol/snapshot.ts";
import type {
  Change,
  Chore,
  Facts,
  NewEntry,
  NewSession,
  OpenCall,
  Prompt,
  SessionState,
  ShellCommand,
  StoredSession,
  Tuning,
} from "../store/store.ts";
import type { Tap } from "./tap.ts";

/** Something to show that is not stored. */
export type LiveEvent =
  | { type: "replyStarted"; id: string }
  /** `block` is any number that tells the reply's blocks apart. */
  | { type: "replyGrew"; id: string; block: number; heading: BlockHeading; text: string }
  | { type: "toolStarted"; id: string; callId: string; name: string }
  | { type: "shellStarted"; id: string; command: string; by: Actor }
  /** The status stays "running" until the result is stored. */
  | { type: "toolOutput"; id: string; text: string; status: ToolStatus };

/** A wait inside or between runs. */
export type Activity = { phase: "retrying"; retry: Retry } | { phase: "compacting" } | null;

/** Something that an extension puts on the screen. Empty text takes it away. */
export type DisplayEvent =
  /** The extensions are starting afresh. */
  | { type: "reset" }
  | { type: "title"; text: string }
  | { type: "status"; key: string; text: string }
  | { type: "widget"; key: string; text: string; placement: Panel["widgets"][number]["placement"] }
  | { type: "notify"; level: Notification["level"]; text: string };

/** A dialog with all of its text. */
export interface Question extends Pick<Dialog, "kind" | "title" | "text" | "options" | "callId"> {
  timeoutMs?: number | undefined;
  /** Takes the question back. */
  signal?: AbortSignal | undefined;
}

/** Where a fork ends: with this entry, or just `before` it. */
export interface ForkPoint {
  entry: string | null;
  before: boolean;
}

/** An entry that comes from Pier and not from the model. */
export type Amendment =
  { type: "name"; name: string } | { type: "notice"; code: string; text: string; by?: Actor | undefined };

/** A question that pi answers in its own terms. Most names are those of its RPC commands. */
export type Inquiry =
  | { type: "get_entries"; since?: string | undefined }
  /** Without what says how a model is reached, for a guest. */
  | { type: "get_state"; forGuest: boolean }
  | {
      type:
        | "get_messages"
        | "get_tree"
        | "get_leaf"
        | "get_fork_messages"
        | "get_last_assistant_text"
        | "get_session_stats"
        | "get_available_thinking_levels"
        | "get_commands";
    };

/** A change that pi works out by its own rules, and answers in its own terms. */
export type Adjustment =
  | { type: "set_model"; provider: string; modelId: string }
  | { type: "set_thinking_level"; level: ThinkingLevel }
  | { type: "cycle_model" | "cycle_thinking_level" };

/** Somebody is about to leave a session, which an extension may forbid. */
export type Departure =
  | { type: "session_before_switch"; reason: "new" | "resume"; targetSessionFile?: string }
  | { type: "session_before_fork"; entryId: string; position: "before" | "at" };

export interface AgentHost {
  /** For raw events. Undefined once the agent has been abandoned. */
  readonly tap: Tap | undefined;
  show(event: LiveEvent): void;
  showActivity(activity: Activity): void;
  display(event: DisplayEvent): void;
  /** A question that nobody answers is `cancelled`. An answer is stored before this resolves. */
  ask(question: Question): Promise<Answer>;
  needsApproval(tool: string): boolean;
  /** The session has spent all that it may. */
  readonly capped: boolean;
  /** Makes another session, a new one or a fork of this one, and returns its agent. */
  branchOut(point: ForkPoint | undefined): Promise<Agent>;
  /** Stores whatever `drain` returns. The agent does nothing that depends on it until this resolves. */
  save(): Promise<void>;
  /** Called before any run goes ahead, including one that an extension starts. */
  runStarted(): Promise<void>;
  /** Hands over the first such prompt that the agent accepts. A follow-up can join only a run that one began. */
  take(mode: "steer" | "followUp", accepts: (prompt: Prompt) => boolean): Promise<Prompt | undefined>;
}

export interface Agent {
  readonly idle: boolean;
  /** Starts the extensions. The agent does not call its host before this. */
  start(): void;
  /** Resolves when the run has settled. Without a prompt, finishes the turn that was interrupted. */
  run(prompt: Prompt | undefined, signal: AbortSignal): Promise<void>;
  /** Resolves when the run that an extension started has settled. */
  follow(signal: AbortSignal): Promise<void>;
  /** Resolves when it is over. A failure is told in the transcript. */
  perform(chore: Chore, signal: AbortSignal): Promise<void>;
  /** The id of the shell command that is running. There is one at a time, as in pi's terminal. */
  readonly runningShell: string | undefined;
  /** Runs a command whose open call is stored. */
  startShell(id: string, shell: ShellCommand): void;
  /** Resolves when the command's result is stored. */
  abortShell(): Promise<void>;
  commands(): Promise<SlashCommand[]>;
  setModel(name: string): Promise<void>;
  setThinkingLevel(level: ThinkingLevel): void;
  tune(tuning: Tuning): void;
  abortRetry(): void;
  /** These two answer with JSON. */
  inquire(inquiry: Inquiry): string;
  adjust(adjustment: Adjustment): Promise<string>;
  permits(departure: Departure): Promise<boolean>;
  amend(amendment: Amendment): void;
  /** Returns what has happened since the last call. */
  drain(): Change;
  /** Stops any run and ends the agent's children. */
  close(): Promise<void>;
}

export interface DraftOptions {
  id?: string | undefined;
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
  preview?: string | null;
}

export interface ForkSource {
  session: StoredSession;
  entries: AsyncIterable<string[]>;
  /** By the id of the item. pi's entries do not say. */
  authors: ReadonlyMap<string, Actor>;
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
  /** The same, as pi's JSON, and with the thinking levels of each. */
  piModels(): Promise<{ json: string; thinkingLevels: ThinkingLevel[] }[]>;
  draft(options: DraftOptions): Promise<Draft>;
  fork(source: ForkSource, point: ForkPoint, name: string | null): Promise<Draft>;
  /** @param answer The owner's, for one session. */
  trust(cwd: string, answer: boolean | null): Trust | null;
  /** Saves the decision where pi does. */
  rememberTrust(cwd: string, trusted: boolean): void;
  open(session: NewSession, state: SessionState, entries: AsyncIterable<string[]>, host: AgentHost): Promise<Agent>;
  /** With no agent loaded, answers as one would. */
  inquire(
    session: NewSession,
    state: SessionState,
    entries: AsyncIterable<string[]>,
    inquiry: Inquiry,
  ): Promise<string>;
  /** With no agent loaded, appends a result for each open call and then the amendments. */
  amend(facts: Facts, calls: OpenCall[], amendments: Amendment[]): Change;
}
