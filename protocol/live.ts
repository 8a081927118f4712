/** What is still being produced, and the progress that is drawn over it. */

import Type, { type Static } from "typebox";
import { Actor } from "./people.ts";
import { Count, Id, Time } from "./scalars.ts";

/** What kind of block this is. The call's fields are present on a `toolCall`. */
export const BlockHeading = Type.Object({
  type: Type.Enum(["text", "thinking", "toolCall"]),
  callId: Type.Optional(Type.String()),
  name: Type.Optional(Type.String()),
});
export type BlockHeading = Static<typeof BlockHeading>;

export const LiveBlock = Type.Object({
  ...BlockHeading.properties,
  text: Type.String(),
  /** In a reply, the length of `text` in UTF-8 bytes. In a tool's output, the number of the tail. */
  position: Count,
});
export type LiveBlock = Static<typeof LiveBlock>;

/** A call that has ended stays live until the other calls of the same reply have ended too. */
export const ToolStatus = Type.Enum(["running", "done", "failed"]);
export type ToolStatus = Static<typeof ToolStatus>;

const common = { id: Id, time: Time, content: Type.Array(LiveBlock) };

export const LiveItem = Type.Union([
  Type.Object({ ...common, kind: Type.Literal("assistant") }),
  Type.Object({
    ...common,
    kind: Type.Literal("tool"),
    callId: Type.String(),
    name: Type.String(),
    status: ToolStatus,
  }),
  /** A shell command that a person runs. `command` holds only the start of the command's text. */
  Type.Object({
    ...common,
    kind: Type.Literal("shell"),
    command: Type.String(),
    by: Actor,
    status: ToolStatus,
    /** Its status is "failed" because somebody stopped it. */
    stopped: Type.Optional(Type.Boolean()),
  }),
]);
export type LiveItem = Static<typeof LiveItem>;

const target = {
  session: Id,
  /** The revision of the snapshot that this progress is drawn on. */
  revision: Count,
  item: Id,
  block: Count,
  text: Type.String(),
};

/** Adds text to a block of a reply. */
export const Append = Type.Object({
  type: Type.Literal("append"),
  ...target,
  /** How many UTF-8 bytes come before `text`. */
  offset: Count,
  /** Present on the first frame of a block that the snapshot does not have. */
  opens: Type.Optional(BlockHeading),
});
export type Append = Static<typeof Append>;

/** Replaces what is shown of a running tool's output with the latest end of that output. */
export const Tail = Type.Object({
  type: Type.Literal("tail"),
  ...target,
  number: Count,
  /** How many UTF-8 bytes to keep from the end of the previous tail. `text` follows them. */
  keep: Count,
  status: ToolStatus,
});
export type Tail = Static<typeof Tail>;

export type Progress = Append | Tail;
