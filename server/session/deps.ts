/**
 * Everything that a session uses from outside this folder. It is passed in, so that a simulation can replace any part.
 */

import type { Item } from "../../protocol/items.ts";
import type { Approvals } from "../../protocol/snapshot.ts";
import type { Clock } from "../common/clock.ts";
import type { Directories } from "../common/directories.ts";
import type { Facts, NewSession, OpenCall, PierEntry } from "../common/entries.ts";
import type { Log } from "../common/log.ts";
import type { OutsideEntries, StoredEntries } from "../common/outside-entries.ts";
import type { OwnerLimits } from "../common/owner-limits.ts";
import type { Connect } from "../common/port/port.ts";
import type { Change, QueuedPrompt, SessionState } from "../common/state.ts";
import type { Store } from "../store/store.ts";

export interface Meter {
  count(what: "runs" | "resyncs"): void;
  wrote(ms: number): void;
}

/** Work on pi's formats that the server does without the port, since it must succeed even when no agent can run. */
export interface Transcripts {
  /** Makes the entries that a loaded agent would append: a result for each open call, and then `entries`. */
  appendEntries(facts: Facts, calls: OpenCall[], entries: PierEntry[]): Change;
  outsideEntries(facts: Facts, stored: StoredEntries): OutsideEntries;
  /** Removes the files in which pi saved the session's long tool output. */
  removeOutputFiles(session: NewSession, entries: AsyncIterable<string[]>): Promise<void>;
  removeWorkingCopy(session: string): Promise<void>;
  /** The caller must read the returned stream to its end, or destroy it. */
  renderHtml(jsonl: AsyncIterable<string>, signal: AbortSignal | undefined): Promise<AsyncIterable<Uint8Array>>;
}

/** A session as the store has it. */
export interface StoredView {
  readonly session: NewSession;
  readonly state: SessionState;
  readonly queue: readonly QueuedPrompt[];
}

/** A session as it is just before a commit. */
export interface BeforeCommit extends StoredView {
  readonly recent: { lastTurn(): Item | undefined };
}

/**
 * The points at which the work on a session's directory, such as taking checkpoints, joins the session's life. `root`
 * is the directory's real path.
 */
export interface DirectoryHooks {
  /** Called for a prompt that finds no run, before the agent is loaded. Nothing waits for what this starts. */
  promptArrived(session: StoredView, root: string): void;
  /** Returns how many other sessions are running in the same directory. */
  runStarted(session: StoredView, root: string): number;
  /**
   * The agent runs the tools that it has just asked for only when this has resolved.
   * @param prompt The newest user item, if this run stored it.
   */
  beforeTools(session: StoredView, root: string, prompt: string | undefined): Promise<void>;
  /** A person's shell command starts only when this has resolved. */
  beforeShell(session: StoredView, root: string): Promise<void>;
  /** Called when the agent has finished, before the run's end is stored. Resolves with notices to store with it. */
  afterWork(session: string): Promise<PierEntry[]>;
  /** Called for every run, including one that is interrupted. */
  runEnded(session: string): void;
  /** Called when the session has been deleted, or this process may no longer run it. */
  sessionEnded(session: string, root: string, deleted: boolean): void;
}

export const NO_DIRECTORY_HOOKS: DirectoryHooks = {
  promptArrived: () => {},
  runStarted: () => 0,
  beforeTools: async () => {},
  beforeShell: async () => {},
  afterWork: async () => [],
  runEnded: () => {},
  sessionEnded: () => {},
};

export interface QueuePolicy {
  /** Whether a follow-up may join a run that an earlier follow-up began, if pi's follow-up mode is "all". */
  joinsFollowUps: boolean;
  /** Whether the queue pauses when the model fails. If not, each waiting prompt is still tried in turn. */
  pausesOnModelError: boolean;
}

/** What a session is doing that is not stored. */
export interface LiveStatus {
  /** A terminal that holds the session is running it. */
  runsInTerminal: boolean;
  /** A dialog is open. */
  waiting: boolean;
}

/** The points at which an optional part of the server, such as chat, can take part in sessions. */
export interface SessionHooks {
  queuePolicy(state: SessionState): QueuePolicy;
  /** Runs inside every write. Returns the change, plus anything else that must be stored in the same transaction. */
  beforeCommit(before: BeforeCommit, change: Change): Change | Promise<Change>;
  /** Runs after every write, and when this node takes the session over from another. */
  stateChanged(session: string, state: SessionState): void;
  statusChanged(session: string, before: LiveStatus, now: LiveStatus): void;
  /** Runs during a shutdown, after the session's run has ended and while this process still owns the session. */
  beforeRelease(session: string, deadline: Promise<void>): Promise<void>;
}

export const NO_HOOKS: SessionHooks = {
  queuePolicy: () => ({ joinsFollowUps: true, pausesOnModelError: true }),
  beforeCommit: (_before, change) => change,
  stateChanged: () => {},
  statusChanged: () => {},
  beforeRelease: async () => {},
};

/** Hooks that call `earlier`'s and then `later`'s. */
export function joinHooks(earlier: SessionHooks, later: Partial<SessionHooks>): SessionHooks {
  return {
    queuePolicy: (state) => later.queuePolicy?.(state) ?? earlier.queuePolicy(state),
    async beforeCommit(before, planned): Promise<Change> {
      const change = await earlier.beforeCommit(before, planned);
      return later.beforeCommit?.(before, change) ?? change;
    },
    stateChanged(session, state): void {
      earlier.stateChanged(session, state);
      later.stateChanged?.(session, state);
    },
    statusChanged(session, before, now): void {
      earlier.statusChanged(session, before, now);
      later.statusChanged?.(session, before, now);
    },
    async beforeRelease(session, deadline): Promise<void> {
      await Promise.all([earlier.beforeRelease(session, deadline), later.beforeRelease?.(session, deadline)]);
    },
  };
}

export interface Deps {
  hooks: SessionHooks;
  directoryHooks: DirectoryHooks;
  store: Store;
  /** Opens a port to a new agent, or to a job. */
  connect: Connect;
  transcripts: Transcripts;
  directories: Directories;
  clock: Clock;
  log: Log;
  meter: Meter;
  /** The approvals setting for sessions that have none of their own. */
  approvals: Approvals;
  /** Only sandboxed sessions, and chat conversations, may run. */
  requiresSandbox?: boolean;
  /** It is not called for a session of the owner token's, which has no limits. */
  limitsOf(user: string): Promise<OwnerLimits>;
}
