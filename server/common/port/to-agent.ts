/** Every message that the server can send. A port serves either one job, or one session's agent from `open` onwards. */

import Type, { type Static } from "typebox";
import { ListedModel } from "../../../protocol/commands.ts";
import { SlashCommand } from "../../../protocol/finding.ts";
import { Count, Id, Nullable, STRICT, Time } from "../../../protocol/scalars.ts";
import { Approvals, ExtensionError, ThinkingLevel, Trust } from "../../../protocol/snapshot.ts";
import { Branch, Facts, type NewEntry, NewSession, PierEntry, ShellCommand } from "../entries.ts";
import { Pack } from "../packs/pack.ts";
import { variant } from "../variant.ts";
import { Tuning, Work } from "../work.ts";
import { Done, ENVELOPES, type ParamsOf, request } from "./envelopes.ts";
import { MODEL_SETUP_JOBS } from "./model-setup.ts";
import { Adjustment, Departure, Inquiry } from "./pi-rpc.ts";
import { Project } from "./project.ts";

/**
 * What the agent must know without asking. The server sends the policy whenever it changes. If a commit changed it, the
 * new policy is sent before that commit is acknowledged.
 */
export const Policy = Type.Object({
  approvals: Approvals,
  /** The tools that no longer need approval. */
  allowedTools: Type.Array(Type.String()),
  /** The session has reached its spending cap. */
  capped: Type.Boolean(),
  /** Somebody listens to raw events. While nobody does, the agent need not build them. */
  listened: Type.Boolean(),
  /** How long the agent may gather a reply's text before it sends it. */
  gatherMs: Count,
});
export type Policy = Static<typeof Policy>;

/** The id of a stream: a value that is too long for one message, which the agent reads or writes in parts. */
const Stream = Count;

/**
 * The agent ends the request with a commit that has this tag, so that the server can add its own changes to the same
 * transaction.
 */
const tag = Count;

const { trusted } = Project.properties;

const storedSession = { session: NewSession, facts: Facts, trusted, tuning: Tuning, entries: Stream };

const AgentStatus = Type.Object({
  idle: Type.Boolean(),
  /** Extensions hold state that unloading would lose, so the agent should stay while somebody watches. */
  stateful: Type.Optional(Type.Boolean()),
  /** A process that the agent started during a run is still running. */
  working: Type.Optional(Type.Boolean()),
});

const OF_AN_AGENT = {
  /** Builds the agent and starts its extensions. */
  open: request({ ...storedSession, chat: Type.Boolean(), policy: Policy }, Done),
  /** Answered when the run has ended and all its changes are committed. Cancel the request to stop the run. */
  run: request({ work: Work }, Done),
  append: request({ entries: Type.Array(PierEntry), tag }, Done),
  setModel: request({ name: Type.String(), tag }, Done),
  setThinkingLevel: request({ level: ThinkingLevel, tag }, Done),
  adjust: request({ adjustment: Adjustment }, Type.String()),
  /** Answered when the shell command's result is committed. */
  abortShell: request({}, Done),
  slashCommands: request({}, Type.Array(SlashCommand)),
  permits: request({ departure: Departure }, Type.Boolean()),
  inquire: request({ inquiry: Inquiry, answer: Stream }, Done),
  status: request({}, AgentStatus),
  /** Stops any run, lets the extensions shut down, and commits what they appended. */
  close: request({}, Done),
};

/** Where a fork ends: with this entry, or just `before` it. */
export const ForkPoint = Type.Object({ entry: Nullable(Type.String()), before: Type.Boolean() }, STRICT);
export type ForkPoint = Static<typeof ForkPoint>;

/** A session that is not stored yet. Its entries come through a stream. */
const Drafted = Type.Object({ session: NewSession, facts: Facts, preview: Nullable(Type.String()) }, STRICT);

/** The stream has only the entries that follow the branch. */
const Forked = Type.Object({ ...Drafted.properties, branch: Branch }, STRICT);

/** What a session file adds to a session, apart from the entries themselves. */
const Merged = Type.Object(
  {
    facts: Facts,
    /** How many of the file's own entries are new. */
    added: Count,
    /** The file does not continue from the session's head, so the old head is now on another branch. */
    diverged: Type.Boolean(),
    preview: Nullable(Type.String()),
    /** When the file's last entry was made, or 0. */
    time: Time,
  },
  STRICT,
);
export type Merged = Static<typeof Merged>;

const DraftOptions = Type.Object({
  id: Type.Optional(Id),
  cwd: Type.String(),
  name: Type.Optional(Type.String()),
  model: Type.Optional(Type.String()),
  thinkingLevel: Type.Optional(ThinkingLevel),
});
export type DraftOptions = Static<typeof DraftOptions>;

export const AvailableModel = Type.Object({
  model: ListedModel,
  /** The model as pi describes it. */
  json: Type.String(),
  /** It cannot be called without the user's extensions. */
  needsExtensions: Type.Boolean(),
});
export type AvailableModel = Static<typeof AvailableModel>;

/** `context` and `options` are pi's JSON. The side that makes the call adds the address, the headers and the key. */
export const ModelCall = Type.Object({
  provider: Type.String(),
  model: Type.String(),
  context: Type.String(),
  options: Type.String(),
});
export type ModelCall = Static<typeof ModelCall>;

const IMPORT_JOBS = {
  /** Reads a session file, and keeps it for the other requests. `repair` saves what can be read of a damaged file. */
  readFile: request(
    { bytes: Stream, repair: Type.Boolean() },
    Type.Object({ session: NewSession, warnings: Type.Array(Type.String()) }),
  ),
  /** Compares the file with a stored session, and writes the entries that it adds. */
  merge: request({ facts: Facts, entries: Stream, output: Stream }, Merged),
  /** Describes the file as a new session, whose entries `nextPacks` then gives. */
  startPacking: request({}, Merged),
  /** Null at the end. */
  nextPacks: request({}, Nullable(Type.Array(Pack))),
};

/** Work that needs pi, and no loaded agent. */
const JOBS = {
  /** The models that have credentials. Without `project`, only the global extensions and settings count. */
  models: request({ project: Type.Optional(Project) }, Type.Array(AvailableModel)),
  /** Calls a model for an agent that holds no credentials. Each event of the reply is written to `events`. */
  callModel: request({ call: ModelCall, events: Stream }, Done),
  extensionErrors: request({ project: Project }, Type.Array(ExtensionError)),
  draft: request({ options: DraftOptions, output: Stream }, Drafted),
  fork: request(
    {
      session: NewSession,
      facts: Facts,
      entries: Stream,
      point: ForkPoint,
      name: Nullable(Type.String()),
      output: Stream,
    },
    Forked,
  ),
  /**
   * Answers as a loaded agent would, but runs no extension. Pass `messageCount` if it is known, so that `get_state`
   * need not read the entries.
   */
  inquireIdle: request(
    { ...storedSession, inquiry: Inquiry, messageCount: Type.Optional(Count), answer: Stream },
    Type.Object({ messageCount: Type.Optional(Count) }),
  ),
  trust: request({ cwd: Type.String(), trusted }, Nullable(Trust)),
  /** Unlike `trust`, this also answers for a directory that has nothing for pi to load. */
  isTrusted: request({ cwd: Type.String(), trusted }, Type.Boolean()),
  /** Saves a trust decision in pi's own trust store. */
  rememberTrust: request({ cwd: Type.String(), trusted: Type.Boolean() }, Done),
  ...IMPORT_JOBS,
  ...MODEL_SETUP_JOBS,
};

export const AGENT_REQUESTS = { ...OF_AN_AGENT, ...JOBS };
export type AgentRequests = typeof AGENT_REQUESTS;
export type SessionRequests = typeof OF_AN_AGENT;
export type JobRequests = typeof JOBS;
export type ImportJobs = typeof IMPORT_JOBS;

export type Opening = ParamsOf<AgentRequests, "open">;
export type Draft = Static<typeof Drafted> & { entries: NewEntry[] };
export type ForkDraft = Static<typeof Forked> & { entries: NewEntry[] };
export type Addition = Merged & { entries: NewEntry[] };

export const ToAgent = Type.Union([
  ...ENVELOPES,
  variant("policy", { policy: Policy }),
  variant("tune", { tuning: Tuning }),
  /** Runs a shell command whose open call is already stored. Only one runs at a time, as in pi's terminal. */
  variant("startShell", { id: Id, shell: ShellCommand }),
  variant("abortRetry", {}),
  /** One of pi's events, for the `relayCall` that has this `number`. */
  variant("modelEvent", { number: Count, json: Type.String() }),
]);
export type ToAgent = Static<typeof ToAgent>;
