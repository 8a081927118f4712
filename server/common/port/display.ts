/** The messages in which an agent shows something. None of them is stored in this form. */

import Type, { type Static } from "typebox";
import { Notification, Panel } from "../../../protocol/dialogs.ts";
import { BlockHeading, ToolStatus } from "../../../protocol/live.ts";
import { Count, Id } from "../../../protocol/scalars.ts";
import { Retry } from "../../../protocol/snapshot.ts";
import { variant } from "../variant.ts";

/** A change to a reply or a tool call that is under way. `id` names its live item. */
export const LiveEvent = Type.Union([
  /** `block` is any number that tells the reply's blocks apart. */
  variant("replyGrew", { id: Id, block: Count, heading: BlockHeading, text: Type.String() }),
  /** The status stays "running" until the result is stored. */
  variant("toolOutput", { id: Id, text: Type.String(), status: ToolStatus }),
  variant("replyStarted", { id: Id }),
  variant("toolStarted", { id: Id, callId: Type.String(), name: Type.String() }),
  variant("shellStopped", { id: Id }),
]);
export type LiveEvent = Static<typeof LiveEvent>;

/** What the agent is waiting for, during a run or between runs. */
export const Activity = Type.Union([
  Type.Object({ phase: Type.Literal("retrying"), retry: Retry }),
  Type.Object({ phase: Type.Literal("compacting") }),
  Type.Null(),
]);
export type Activity = Static<typeof Activity>;

const { level, text, prompt } = Notification.properties;

/** Something that an extension puts on the screen. Empty text removes it from the screen. */
export const DisplayEvent = Type.Union([
  /** The extensions are starting afresh. */
  variant("reset", {}),
  variant("title", { text }),
  variant("status", { key: Type.String(), text }),
  variant("widget", Panel.properties.widgets.items.properties),
  variant("notify", { level, text, prompt }),
]);
export type DisplayEvent = Static<typeof DisplayEvent>;
