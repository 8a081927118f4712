/** Questions that the agent waits on, and what extensions put on the screen. */

import Type, { type Static } from "typebox";
import { Reference } from "./items.ts";
import { LIMITS } from "./limits.ts";
import { Id, Nullable, STRICT, Time } from "./scalars.ts";

export const Dialog = Type.Object({
  id: Id,
  kind: Type.Enum(["approval", "select", "confirm", "input", "editor"]),
  /** For an approval, the tool's name. */
  title: Type.String(),
  /** An approval's arguments as JSON, a confirmation's message, an input's placeholder or an editor's first text. */
  text: Type.String(),
  /** Present when `text` is only the start. The whole text can be fetched for as long as the dialog is open. */
  full: Type.Optional(Reference),
  options: Type.Optional(Type.Array(Type.String())),
  /** The call that an approval is for. */
  callId: Type.Optional(Type.String()),
  expiresAt: Nullable(Time),
});
export type Dialog = Static<typeof Dialog>;

const { kind, title, text, options, callId } = Dialog.properties;

/** A dialog as it is asked, with all of its text. */
export const Question = Type.Object(
  { kind, title, text, options, callId, timeoutMs: Type.Optional(Type.Number()) },
  STRICT,
);
export type Question = Static<typeof Question>;

/**
 * An approval is answered with `decision`, a confirmation with `confirmed`, and other dialogs with `value`. Any dialog
 * can be `cancelled`.
 */
export const Answer = Type.Object(
  {
    /** "always" allows the tool for the rest of the session. */
    decision: Type.Optional(Type.Enum(["allow", "always", "deny"])),
    /** With a denial, the reason that the model is given. */
    reason: Type.Optional(Type.String({ maxLength: LIMITS.reasonLength })),
    confirmed: Type.Optional(Type.Boolean()),
    value: Type.Optional(Type.String({ maxLength: LIMITS.promptBytes })),
    cancelled: Type.Optional(Type.Boolean()),
  },
  STRICT,
);
export type Answer = Static<typeof Answer>;

/** What a session's extensions keep on display. */
export const Panel = Type.Object({
  title: Nullable(Type.String()),
  statuses: Type.Array(Type.Object({ key: Type.String(), text: Type.String() })),
  widgets: Type.Array(
    Type.Object({ key: Type.String(), text: Type.String(), placement: Type.Enum(["aboveEditor", "belowEditor"]) }),
  ),
});
export type Panel = Static<typeof Panel>;

/** A short-lived message from an extension. A `draft` is text that the extension suggests for the next prompt. */
export const Notification = Type.Object({
  id: Id,
  time: Time,
  level: Type.Enum(["info", "warning", "error", "draft"]),
  text: Type.String(),
  /** For a draft, the id of the prompt that was running. The draft is meant for that prompt's sender. */
  prompt: Type.Optional(Id),
});
export type Notification = Static<typeof Notification>;
