/** Every message that an agent can send. The server checks each one, since an agent runs other people's code. */

import Type, { type Static } from "typebox";
import { Answer, Question } from "../../../protocol/dialogs.ts";
import { Bytes, Count, Id, Nullable, STRICT } from "../../../protocol/scalars.ts";
import { ExtensionError } from "../../../protocol/snapshot.ts";
import { Facts, NewEntry, OpenCall } from "../entries.ts";
import { variant } from "../variant.ts";
import { PromptContent } from "../work.ts";
import { Activity, DisplayEvent, LiveEvent } from "./display.ts";
import { Done, ENVELOPES, request } from "./envelopes.ts";
import { OF_A_SIGN_IN } from "./model-setup.ts";
import { AvailableModel, ForkPoint, ModelCall } from "./to-agent.ts";

/** What an agent has done since its last commit. It cannot change the directory, approvals, spending cap or trust. */
export const AgentChange = Type.Object(
  {
    state: Type.Optional(Facts),
    entries: Type.Optional(Type.Array(NewEntry)),
    /** By the id of a queued prompt, whether an extension may have acted on it. */
    started: Type.Optional(Type.Record(Type.String(), Type.Boolean())),
    dequeue: Type.Optional(Type.Array(Id)),
    openCalls: Type.Optional(Type.Array(OpenCall)),
    closeCalls: Type.Optional(Type.Array(Id)),
  },
  STRICT,
);
export type AgentChange = Static<typeof AgentChange>;

/** What the agent of a session can ask for. */
const OF_A_SESSION = {
  /**
   * Answered when the change is stored. The agent waits for the answer before it calls the model or a tool. Commits are
   * numbered from 1, and a commit that is sent twice takes effect only once.
   */
  commit: request({ number: Count, change: AgentChange, tag: Type.Optional(Count) }, Done),
  /**
   * Sent before any run goes ahead, including one that an extension starts.
   * `runsFinished` counts the `run` requests for which pi has nothing more to do.
   */
  runStarted: request({ runsFinished: Count }, Done),
  /** Returns the first waiting prompt of this mode, skipping any that invokes one of the extensions' `commands`. */
  takePrompt: request(
    { mode: Type.Enum(["steer", "followUp"]), commands: Type.Array(Type.String()) },
    Nullable(PromptContent),
  ),
  /** If nobody answers, the result is `cancelled`. A person's answer is stored before the agent receives it. */
  ask: request({ question: Question }, Answer),
  /** Fails, and stops the run, if the session's directory has gone. */
  checkDirectory: request({}, Done),
  /** Makes a new session or a fork of this one, opens its agent in the same process, and returns the session's id. */
  createSession: request({ point: Type.Optional(ForkPoint) }, Id),
};

/** What an agent that holds no credentials can ask for. Only a sandboxed session's port answers these. */
const OF_A_SANDBOX = {
  relayModels: request({}, Type.Array(AvailableModel)),
  /** Answered after the reply's last `modelEvent`. */
  relayCall: request({ number: Count, call: ModelCall }, Done),
};

/** Each read returns the next part of the stream, or null at its end. */
const OF_STREAMS = {
  /** A stream of entries travels compressed, so that the server's thread neither unpacks nor copies them. */
  readPacks: request({ stream: Count }, Nullable(Type.Array(Bytes))),
  /** Reads from a large value that one of the stream's packs refers to. See `Store.chunk`. */
  readChunk: request({ stream: Count, value: Id, offset: Count }, Type.Union([Bytes, Type.Undefined()])),
  readBytes: request({ stream: Count }, Nullable(Bytes)),
  writeEntries: request({ stream: Count, entries: Type.Array(NewEntry) }, Done),
  writeText: request({ stream: Count, text: Type.String() }, Done),
};

export const SERVER_REQUESTS = { ...OF_A_SESSION, ...OF_A_SANDBOX, ...OF_STREAMS, ...OF_A_SIGN_IN };
export type ServerRequests = typeof SERVER_REQUESTS;
export type RequestsOfASession = typeof OF_A_SESSION;
export type RequestsOfASandbox = typeof OF_A_SANDBOX;
export type StreamRequests = typeof OF_STREAMS;

export const Disposition = Type.Enum(["started", "queued", "handled"]);
export type Disposition = Static<typeof Disposition>;

/** An event for the listeners to a session's raw events. */
export const AgentEvent = Type.Union([
  /** One of pi's events, as the JSON that pi's command prints. */
  variant("record", { kind: Type.String(), json: Type.String() }),
  /** pi has accepted a prompt. */
  variant("taken", { prompt: Id, disposition: Disposition }),
  /** `json` is pi's result. */
  variant("shellEnded", { id: Id, json: Type.String() }),
]);
export type AgentEvent = Static<typeof AgentEvent>;

export const FromAgent = Type.Union([
  variant("progress", { event: LiveEvent }),
  /** An `unstored` event reports a new entry. The server holds the event back until the next commit is stored. */
  variant("event", { event: AgentEvent, unstored: Type.Optional(Type.Boolean()) }),
  ...ENVELOPES,
  variant("activity", { activity: Activity }),
  /** Says whether a request to the model is under way. */
  variant("awaitingModel", { awaiting: Type.Boolean() }),
  variant("display", { event: DisplayEvent }),
  /**
   * pi's loop has begun or ended. `aborted` is true at the beginning, so a loop that never reports its end counts as
   * aborted.
   */
  variant("loop", { aborted: Type.Boolean() }),
  /** pi has begun to turn this prompt into a user message. */
  variant("leftQueue", { prompt: Id }),
  /** pi has loaded the extensions, or has loaded them again. */
  variant("extensionsLoaded", { errors: Type.Array(ExtensionError) }),
  /** Every extension has finished starting. */
  variant("extensionsStarted", {}),
  /** The agent can no longer keep the store in step with pi, and must be abandoned. */
  variant("failed", { reason: Type.String() }),
]);
export type FromAgent = Static<typeof FromAgent>;
