/** The commands of pi's RPC that only pi can carry out. The answers are in pi's own JSON format. */

import Type, { type Static } from "typebox";
import { ThinkingLevel } from "../../../protocol/snapshot.ts";
import { variant } from "../variant.ts";

/** A query that changes nothing. Most of the names are the same as in pi's RPC. */
export const Inquiry = Type.Union([
  variant("get_entries", { since: Type.Optional(Type.String()) }),
  /** A guest is not told the model's address or headers. */
  variant("get_state", { forGuest: Type.Boolean() }),
  Type.Object({
    type: Type.Enum([
      "get_messages",
      "get_tree",
      "get_leaf",
      "get_fork_messages",
      "get_last_assistant_text",
      "get_session_stats",
      "get_available_thinking_levels",
      "get_commands",
    ]),
  }),
]);
export type Inquiry = Static<typeof Inquiry>;

/** Changes the model or the thinking level, by pi's own rules. */
export const Adjustment = Type.Union([
  variant("set_model", { provider: Type.String(), modelId: Type.String() }),
  variant("set_thinking_level", { level: ThinkingLevel }),
  Type.Object({ type: Type.Enum(["cycle_model", "cycle_thinking_level"]) }),
]);
export type Adjustment = Static<typeof Adjustment>;

/** Somebody is about to leave a session for another, which an extension may forbid. */
export const Departure = Type.Union([
  variant("session_before_switch", {
    reason: Type.Enum(["new", "resume"]),
    targetSessionFile: Type.Optional(Type.String()),
  }),
  variant("session_before_fork", { entryId: Type.String(), position: Type.Enum(["before", "at"]) }),
]);
export type Departure = Static<typeof Departure>;
