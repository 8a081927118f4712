/**
 * The commands of a terminal that holds a session. The terminal's pi does the work, and the server follows.
 * `holder` is an id that the terminal makes for one hold of one session.
 */

import Type, { type Static } from "typebox";
import { Applied, command, flag, key, Path } from "./command.ts";
import { Answer, Question } from "./dialogs.ts";
import { SlashCommand } from "./finding.ts";
import { LIMITS } from "./limits.ts";
import { BlockHeading, ToolStatus } from "./live.ts";
import { Actor } from "./people.ts";
import { Bytes, Count, DisplayName, Id, Nullable, STRICT } from "./scalars.ts";
import { Approvals, Model, Pause, PromptMode, ThinkingLevel } from "./snapshot.ts";

/** What the terminal is doing. None of it is stored, apart from the model, the thinking level and the drivers. */
export const HolderStatus = Type.Object({
  run: Nullable(Id),
  compacting: Type.Boolean(),
  dialogs: Type.Array(Type.Object({ id: Id, question: Question })),
  /** An extension shows a screen of its own, which can be used only in the terminal. */
  customScreen: Type.Boolean(),
  model: Nullable(Model),
  thinkingLevel: ThinkingLevel,
  /** The ids of the links whose users may drive. */
  drivers: Type.Array(Id),
});
export type HolderStatus = Static<typeof HolderStatus>;

/** A live item, with only what has changed since the last report. */
export const HolderProgress = Type.Union([
  Type.Object({
    kind: Type.Literal("assistant"),
    id: Id,
    added: Type.Array(Type.Object({ block: Count, heading: BlockHeading, text: Type.String() })),
  }),
  Type.Object({
    kind: Type.Literal("tool"),
    id: Id,
    callId: Type.String(),
    name: Type.String(),
    output: Type.Optional(Type.Object({ text: Type.String(), status: ToolStatus })),
  }),
]);
export type HolderProgress = Static<typeof HolderProgress>;

/** One line of pi's session file, and the live item that the entry replaces. */
export const HolderEntry = Type.Object({ json: Type.String(), replaces: Type.Optional(Id) });
export type HolderEntry = Static<typeof HolderEntry>;

export const HolderAction = Type.Union([
  Type.Object({ type: Type.Literal("abort"), run: Id }),
  Type.Object({ type: Type.Literal("answer"), dialog: Id, answer: Answer }),
  Type.Object({ type: Type.Literal("compact"), instructions: Type.Optional(Type.String()) }),
  Type.Object({ type: Type.Literal("rename"), name: Type.String() }),
  Type.Object({ type: Type.Literal("setModel"), model: Type.String() }),
  Type.Object({ type: Type.Literal("setThinkingLevel"), level: ThinkingLevel }),
  Type.Object({ type: Type.Literal("models") }),
  Type.Object({ type: Type.Literal("commands") }),
]);
export type HolderAction = Static<typeof HolderAction>;

/** A request is listed until its result has come. The terminal carries out each `id` only once. */
export const HolderRequest = Type.Object({ id: Id, action: HolderAction, by: Type.Optional(Actor) });
export type HolderRequest = Static<typeof HolderRequest>;

export const HolderResult = Type.Object({
  id: Id,
  error: Type.Optional(
    Type.Object({
      code: Type.Enum(["already_answered", "not_found", "unknown_model", "busy", "held"]),
      message: Type.String(),
    }),
  ),
  /** The answer to `models` or `commands`, as the JSON of a list. It is text, since a list can be long. */
  json: Type.Optional(Type.String()),
});
export type HolderResult = Static<typeof HolderResult>;

export const HolderModels = Type.Array(Model);
export const HolderCommands = Type.Array(SlashCommand);

const target = { session: Id, holder: Id };

const Ids = Type.Array(Id, { maxItems: LIMITS.reportEntries });

export const HOLDING = {
  /** Makes the session if the server does not have it. While `waitsFor` is not null, try again. */
  hold: command(
    {
      ...target,
      /** The name of the terminal's machine. */
      machine: DisplayName,
      /** The fields of pi's header. Without them, the session must exist. */
      header: Type.Optional(
        Type.Object({ version: Count, timestamp: Type.String({ maxLength: 100 }), cwd: Path }, STRICT),
      ),
      /** The session that the terminal has just left. The owner's pages follow it here. */
      from: Type.Optional(Id),
      /** This session is a fork of `from`. */
      forked: flag,
    },
    Type.Object({ waitsFor: Nullable(Type.Enum(["run", "terminal"])), head: Nullable(Id), approvals: Approvals }),
  ),
  missingEntries: command({ session: Id, ids: Ids }, Type.Object({ ids: Type.Array(Id) })),
  /** Send one report at a time. If the hold has ended, the entries are kept as a branch, and the rest is ignored. */
  report: command(
    {
      ...target,
      /** Rises with each report, so that one which comes twice or late is ignored. */
      number: Count,
      /** In the order of pi's file. Those that the server has are skipped. */
      entries: Type.Array(HolderEntry, { maxItems: LIMITS.reportEntries }),
      /** The entry that pi will append to. */
      leaf: Type.Optional(Nullable(Id)),
      status: Type.Optional(HolderStatus),
      /** Every live item. */
      live: Type.Optional(Type.Array(HolderProgress)),
      /** `status` is present, and `live` builds on no earlier report. */
      whole: flag,
      results: Type.Optional(Type.Array(HolderResult)),
      /** Prompts that were taken, and that pi has not seen. */
      returned: Type.Optional(Type.Array(Id)),
      /** A run was stopped or has failed, so the waiting prompts are to wait for a person. */
      pause: Type.Optional(Type.Enum(["aborted", "failed"])),
      /** Tools that a person has allowed for the rest of the session. */
      allowTools: Type.Optional(Type.Array(Type.String({ maxLength: 1000 }))),
      notifications: Type.Optional(
        Type.Array(Type.Object({ level: Type.Enum(["info", "warning", "error"]), text: Type.String() })),
      ),
    },
    Type.Object({ held: Type.Boolean() }),
  ),
  /** Answers when something has changed, or after two seconds. A terminal that stops polling is out of reach. */
  pollHold: command(
    target,
    Type.Object({
      held: Type.Boolean(),
      /** The server has lost the terminal's status, and needs a `whole` report. */
      needsWhole: Type.Boolean(),
      queue: Type.Array(Type.Object({ id: Id, mode: PromptMode, handed: Type.Boolean() })),
      paused: Nullable(Pause),
      requests: Type.Array(HolderRequest),
      approvals: Approvals,
      allowedTools: Type.Array(Type.String()),
      capReached: Type.Boolean(),
      viewers: Count,
    }),
  ),
  /** Marks a queued prompt as handed. `prompt` is null if it has been removed, or the queue is paused. */
  takePrompt: command(
    { ...target, id: Id },
    Type.Object({
      prompt: Nullable(
        Type.Object({
          text: Type.String(),
          images: Type.Array(Type.Object({ mimeType: Type.String(), data: Bytes })),
          by: Actor,
        }),
      ),
    }),
  ),
  release: command(target, Applied),
  takeOver: command({ session: Id, key }, Applied),
  /** Settles `otherBranch`. Both branches are kept, whichever is chosen. */
  chooseBranch: command({ session: Id, key, branch: Type.Enum(["current", "other"]) }, Applied),
};

export type HoldingCommand = keyof typeof HOLDING;
