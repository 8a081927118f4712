/** Finished transcript items. Each is immutable and names its parent, as a git commit does. */

import Type, { type Static } from "typebox";
import { Actor } from "./people.ts";
import { Count, Id, Nullable, Time } from "./scalars.ts";

/** A large value that belongs to the session. Read it with `fetch`. */
export const Reference = Type.Object({ id: Id, bytes: Count });
export type Reference = Static<typeof Reference>;

const text = {
  text: Type.String(),
  /** Present when `text` is only the start. Refers to the whole text, in UTF-8. */
  full: Type.Optional(Reference),
};

export const Block = Type.Union([
  Type.Object({ type: Type.Literal("text"), ...text }),
  Type.Object({ type: Type.Literal("thinking"), ...text }),
  /** The text is the call's arguments, as JSON. */
  Type.Object({ type: Type.Literal("toolCall"), callId: Type.String(), name: Type.String(), ...text }),
  /** The text is JSON that a tool gives for display, such as the diff of an edit. */
  Type.Object({ type: Type.Literal("details"), ...text }),
  Type.Object({ type: Type.Literal("image"), mimeType: Type.String(), data: Reference }),
]);
export type Block = Static<typeof Block>;

/** Tokens, and their cost in US dollars. */
export const Usage = Type.Object({
  input: Count,
  output: Count,
  cacheRead: Count,
  cacheWrite: Count,
  cost: Type.Number(),
});
export type Usage = Static<typeof Usage>;

const common = {
  /** Unique within the session only. */
  id: Id,
  parent: Nullable(Id),
  time: Time,
  /** The live item or queued prompt that became this item. */
  replaces: Type.Optional(Id),
  /** Who sent the prompt, ran the command, or did what the notice reports. */
  by: Type.Optional(Actor),
  content: Type.Array(Block),
  /** The blocks that follow `content`, as a CBOR array, when there are too many for one item. */
  more: Type.Optional(Reference),
};

export const Item = Type.Union([
  Type.Object({ ...common, kind: Type.Literal("user") }),
  Type.Object({
    ...common,
    kind: Type.Literal("assistant"),
    model: Type.String(),
    /** pi's reason: "stop", "toolUse", "length", "error", "aborted", or one that a later pi adds. */
    stopReason: Type.String(),
    error: Type.Optional(Type.String()),
    usage: Usage,
  }),
  Type.Object({
    ...common,
    kind: Type.Literal("tool"),
    callId: Type.String(),
    name: Type.String(),
    failed: Type.Boolean(),
    durationMs: Type.Optional(Count),
  }),
  /** A command that a person ran. The first block is the command and the second its output. */
  Type.Object({
    ...common,
    kind: Type.Literal("shell"),
    exitCode: Nullable(Type.Integer()),
    /** The command and its output are not shown to the model. */
    excluded: Type.Boolean(),
    /** Somebody stopped the command. Like `truncated`, this is absent from items that an earlier version stored. */
    stopped: Type.Optional(Type.Boolean()),
    /** The output was too long, and only its end was kept. */
    truncated: Type.Optional(Type.Boolean()),
  }),
  /** What the model is given in place of earlier items, or of a branch that was left. */
  Type.Object({ ...common, kind: Type.Literal("summary"), reason: Type.Enum(["compaction", "branch"]) }),
  /** A message from one of pi's extensions. */
  Type.Object({ ...common, kind: Type.Literal("custom"), customType: Type.String() }),
  /** A message from Pier itself to the reader. The model does not see it. */
  Type.Object({ ...common, kind: Type.Literal("notice"), code: Type.String() }),
]);
export type Item = Static<typeof Item>;
