/** What an agent can be asked to do. These cross the agent port, so each has a schema. */

import Type, { type Static } from "typebox";
import { Image } from "../../protocol/commands.ts";
import { Actor } from "../../protocol/people.ts";
import { Id } from "../../protocol/scalars.ts";
import { variant } from "./variant.ts";

/** Work that cannot share the agent with another run, and is not part of the conversation with the model. */
export const Chore = Type.Union([
  variant("compact", { instructions: Type.Optional(Type.String()) }),
  /** With `before`, `item` is a prompt, and the move stops just before it. */
  variant("navigate", {
    item: Id,
    tip: Type.Boolean(),
    summarize: Type.Boolean(),
    before: Type.Optional(Type.Boolean()),
  }),
]);
export type Chore = Static<typeof Chore>;

/** Finishes the turn that was interrupted. If `retry` names a failed reply, asks the model for that reply again. */
export const Continue = variant("continue", { retry: Type.Optional(Id) });

/** An extension has started this run by itself. */
export const ByExtension = variant("extension", {});

/** What a run is for, in the form in which it is stored. */
export type Task = { type: "prompt"; id: string } | Static<typeof Continue> | Static<typeof ByExtension> | Chore;

export const PromptContent = Type.Object({
  id: Id,
  text: Type.String(),
  images: Type.Array(Image),
  by: Actor,
  /** The user item that this prompt replaces. The prompt is sent on a new branch. */
  editing: Type.Optional(Type.Object({ item: Id, keepImages: Type.Boolean() })),
});
export type PromptContent = Static<typeof PromptContent>;

/** A task as the agent receives it, with the whole prompt in place of the prompt's id. */
export const Work = Type.Union([variant("prompt", { prompt: PromptContent }), Continue, ByExtension, Chore]);
export type Work = Static<typeof Work>;

const QueueMode = Type.Optional(Type.Enum(["all", "one-at-a-time"]));

/** pi's settings that have been changed for one session. */
export const Tuning = Type.Object({
  steeringMode: QueueMode,
  followUpMode: QueueMode,
  autoCompaction: Type.Optional(Type.Boolean()),
  autoRetry: Type.Optional(Type.Boolean()),
});
export type Tuning = Static<typeof Tuning>;
