/** Arranges items as the rows of the transcript: a call with its result, and a finished turn's work as one fold. */

import type { Item, LiveItem, Reference } from "../../index.ts";

export interface Text {
  text: string;
  full?: Reference | undefined;
}

type Of<Kind> = Extract<Item, { kind: Kind }>;
export type LiveOutput = Exclude<LiveItem, { kind: "assistant" }>;

interface Common {
  /** The same for a live row and the finished one that replaces it. */
  key: string;
  /** The item that it shows, unless it is live. */
  item?: Item | undefined;
  /** It is a step on the way to the turn's answer. */
  work?: boolean;
}

export interface ToolRow extends Common {
  type: "tool";
  name: string;
  callId: string;
  input: Text;
  result?: Of<"tool">;
}

export interface FoldRow extends Common {
  type: "fold";
  members: Row[];
  open: boolean;
}

export type Row =
  | ToolRow
  | FoldRow
  | (Common & { type: "prompt"; item: Of<"user"> })
  | (Common & { type: "reply" | "thinking"; text: string; last: boolean })
  | (Common & { type: "ending"; item: Of<"assistant"> })
  | (Common & { type: "shell"; shown: Of<"shell"> | Extract<LiveItem, { kind: "shell" }> })
  | (Common & { type: "aside"; item: Of<"summary" | "custom" | "notice"> })
  | (Common & { type: "gap" });

const WORK_NOTICES = ["allowed", "denied", "answered", "timed_out"];

export function finishedRows(items: readonly Item[], gaps: readonly string[], hasOlder: boolean): Row[] {
  const rows: Row[] = [];
  /** In the order of the calls, since some providers give every call the same id. */
  let awaiting: ToolRow[] = [];
  for (const [index, item] of items.entries()) {
    const key = item.replaces ?? item.id;
    if (gaps.includes(item.id)) rows.push({ type: "gap", key: `gap ${key}` });
    switch (item.kind) {
      case "user":
        rows.push({ type: "prompt", key, item });
        break;
      case "assistant": {
        const own = replyRows(item, items[index + 1]);
        awaiting = own.filter((row) => row.type === "tool");
        rows.push(...own);
        break;
      }
      case "tool": {
        const call = awaiting.find((row) => row.callId === item.callId && !row.result);
        const { name, callId } = item;
        if (call) call.result = item;
        // At the top its call is on the page before, and it is shown with that.
        else if (rows.length > 0 || !hasOlder) {
          rows.push({ type: "tool", key, item, work: true, name, callId, input: { text: "" }, result: item });
        }
        break;
      }
      case "shell":
        rows.push({ type: "shell", key, item, shown: item });
        break;
      case "summary":
      case "custom":
      case "notice":
        rows.push({ type: "aside", key, item, work: item.kind === "notice" && WORK_NOTICES.includes(item.code) });
        break;
    }
  }
  return rows;
}

/** A running tool has no row of its own. It is drawn in the row of its call. */
export function liveRows(live: readonly LiveItem[]): Row[] {
  return live.flatMap((item): Row[] => {
    if (item.kind === "shell") return [{ type: "shell", key: item.id, shown: item }];
    return item.kind === "assistant" ? blockRows(item.id, item.content, undefined, false) : [];
  });
}

/**
 * @param running The last stretch of work may not be over, and is left unfolded.
 * @param isOpen Is given the fold's key and its members.
 */
export function folded(rows: Row[], running: boolean, isOpen: (key: string, members: Row[]) => boolean): Row[] {
  const result: Row[] = [];
  let members: Row[] = [];
  const endStretch = (finished: boolean): void => {
    // Named by its end, since an older page can add to its start.
    const key = `fold ${members.at(-1)?.key}`;
    const folds = finished && members.some((row) => row.type === "tool");
    const open = !folds || isOpen(key, members);
    if (folds) result.push({ type: "fold", key, members, open });
    if (open) for (const row of members) result.push(row);
    members = [];
  };
  for (const row of rows) {
    if (row.work) {
      members.push(row);
    } else {
      endStretch(true);
      result.push(row);
    }
  }
  endStretch(!running);
  return result;
}

export function showsItem(row: Row, id: string): boolean {
  return row.item?.id === id || (row.type === "tool" && row.result?.id === id);
}

function replyRows(item: Of<"assistant">, next: Item | undefined): Row[] {
  const key = item.replaces ?? item.id;
  const work = item.stopReason === "toolUse";
  const rows = blockRows(key, item.content, item, work);
  const toldByNotice = item.stopReason === "aborted" && next?.kind === "notice" && next.code === "aborted";
  const endsBadly = ["error", "aborted", "length"].includes(item.stopReason) && !toldByNotice;
  return endsBadly ? [...rows, { type: "ending", key: `${key} ending`, item }] : rows;
}

function blockRows(id: string, blocks: (Item | LiveItem)["content"], item: Item | undefined, work: boolean): Row[] {
  const lastText = blocks.findLastIndex((block) => block.type === "text");
  return blocks.flatMap((block, index): Row | [] => {
    const common = { key: `${id} ${index}`, item, work };
    if (block.type === "toolCall") {
      return { ...common, type: "tool", name: block.name ?? "", callId: block.callId ?? "", input: block };
    }
    if ((block.type !== "text" && block.type !== "thinking") || block.text.trim() === "") return [];
    return {
      ...common,
      type: block.type === "text" ? "reply" : "thinking",
      text: block.text,
      last: index === lastText,
    };
  });
}
