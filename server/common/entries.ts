/** pi's entries as they are stored, and the data derived from them. Agents send these types, so each has a schema. */

import Type, { type Static } from "typebox";
import { Item, Usage } from "../../protocol/items.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { Actor } from "../../protocol/people.ts";
import { Bytes, Count, Id, Nullable, STRICT, Time } from "../../protocol/scalars.ts";
import { Model, ThinkingLevel } from "../../protocol/snapshot.ts";
import { variant } from "./variant.ts";

/** The state that is derived from pi's entries. It is stored with them, so that reading a session needs no agent. */
export const Facts = Type.Object(
  {
    name: Nullable(Type.String()),
    /** The entry that pi appends to. */
    leaf: Nullable(Id),
    /** The leaf if viewers can see it, and otherwise the leaf's nearest visible ancestor. */
    head: Nullable(Id),
    model: Nullable(Model),
    thinkingLevel: ThinkingLevel,
    usage: Usage,
    contextTokens: Nullable(Count),
  },
  STRICT,
);
export type Facts = Static<typeof Facts>;

export const NO_USAGE: Usage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, cost: 0 };

export const NO_FACTS: Facts = {
  name: null,
  leaf: null,
  head: null,
  model: null,
  thinkingLevel: "off",
  usage: NO_USAGE,
  contextTokens: null,
};

/** Copies only the facts from a session's state, so that a change built from the copy overwrites no other field. */
export function factsOf({ name, leaf, head, model, thinkingLevel, usage, contextTokens }: Facts): Facts {
  return { name, leaf, head, model, thinkingLevel, usage, contextTokens };
}

/** How much of an item's text is indexed, and so can be found. */
export const SEARCHED_BYTES = LIMITS.promptBytes;

export const LargeValue = Type.Object({ id: Id, data: Bytes }, STRICT);
export type LargeValue = Static<typeof LargeValue>;

/** One of pi's session entries. */
export const NewEntry = Type.Object(
  {
    id: Id,
    /** The entry as pi would write it to a file. */
    json: Type.String(),
    /** How viewers see the entry. Absent if it is not shown. */
    item: Type.Optional(Item),
    /** The values that the item refers to. */
    values: Type.Array(LargeValue),
  },
  STRICT,
);
export type NewEntry = Static<typeof NewEntry>;

/** Some of a session's entries, each the parent of the next. */
export const Branch = Type.Object(
  {
    /** A byte for each entry up to the leaf, in the order of appending: 1 if it is in the branch, and 0 if not. */
    keep: Bytes,
    /** Null if the branch is empty. */
    leaf: Nullable(Id),
  },
  STRICT,
);
export type Branch = Static<typeof Branch>;

/** Reads a reply's text from its entry, since an item holds only the start of a long text. */
export function replyTextIn({ json }: NewEntry): string {
  const { content } = JSON.parse(json).message as { content: { type: string; text?: string }[] };
  return content.flatMap(({ type, text }) => (type === "text" ? (text ?? "") : [])).join("\n");
}

/** An entry that Pier has pi append: a new name, or a notice to the reader. */
export const PierEntry = Type.Union([
  variant("name", { name: Type.String() }),
  variant("notice", { code: Type.String(), text: Type.String(), by: Type.Optional(Actor) }),
]);
export type PierEntry = Static<typeof PierEntry>;

/** A command that a person runs with `!`. */
export const ShellCommand = Type.Object(
  {
    command: Type.String(),
    /** Keeps the command and its output from the model. */
    exclude: Type.Boolean(),
    by: Actor,
  },
  STRICT,
);
export type ShellCommand = Static<typeof ShellCommand>;

const call = {
  /** The id of the call's live item. */
  id: Id,
  /** The call's position among the tool calls of one reply. */
  position: Count,
  /** pi's result message as JSON, once the call has ended. */
  result: Nullable(Type.String()),
  /** The file in which pi is saving the call's long output. */
  outputFile: Type.Optional(Type.String()),
};

/** A tool call, or a person's shell command, whose result has no entry yet. */
export const OpenCall = Type.Union([
  Type.Object({ ...call, callId: Type.String(), name: Type.String(), shell: Type.Optional(Type.Undefined()) }, STRICT),
  Type.Object({ ...call, shell: ShellCommand }, STRICT),
]);
export type OpenCall = Static<typeof OpenCall>;

export const NewSession = Type.Object(
  {
    id: Id,
    cwd: Type.String(),
    /** The first line of pi's session file. */
    header: Type.String(),
    createdAt: Time,
  },
  STRICT,
);
export type NewSession = Static<typeof NewSession>;

/** Returns the header with the session's current directory. The stored header has the directory in which it began. */
export function headerOf({ header, cwd }: NewSession): string {
  return JSON.stringify({ ...JSON.parse(header), cwd });
}
