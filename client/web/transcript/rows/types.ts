/** The kinds of row in the transcript. */
import type { Actor, Item, LiveItem, Reference } from "../../../index.ts";

export interface Text {
  text: string;
  full?: Reference | undefined;
}

export type ItemOf<Kind> = Extract<Item, { kind: Kind }>;
export type LiveOutput = Exclude<LiveItem, { kind: "assistant" }>;

interface Common {
  /** The same for a live row and the finished one that replaces it. */
  key: string;
  /** The item that the row shows. A live row has none. */
  item?: Item | undefined;
  /** Whether the row is a step on the way to the turn's answer. */
  work?: boolean;
}

export interface ToolRow extends Common {
  type: "tool";
  name: string;
  callId: string;
  input: Text;
  result?: ItemOf<"tool">;
  deniedBy?: Actor | undefined;
  /** Set once it is clear that no result will come. */
  withoutResult?: "notRun" | "unknown" | undefined;
}

export interface ShellRow extends Common {
  type: "shell";
  shown: ItemOf<"shell"> | Extract<LiveItem, { kind: "shell" }>;
}

/** The attempts at one request that ended in an error or were empty. `item` is the first attempt. */
export interface FailureRow extends Common {
  type: "failure";
  earlier: ItemOf<"assistant">[];
  latest: ItemOf<"assistant">;
  /** A later attempt succeeded. */
  recovered?: boolean;
}

export interface FoldRow extends Common {
  type: "fold";
  members: Row[];
  open: boolean;
}

export type Row =
  | ToolRow
  | ShellRow
  | FailureRow
  | FoldRow
  | (Common & { type: "prompt"; item: ItemOf<"user"> })
  | (Common & { type: "reply" | "thinking"; text: string; last: boolean })
  | (Common & { type: "ending"; item: ItemOf<"assistant"> })
  | (Common & { type: "aside"; item: ItemOf<"summary" | "custom" | "notice"> })
  | (Common & { type: "gap" });
