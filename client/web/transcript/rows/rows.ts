/** Arranges items as the rows of the transcript: a call with its result, and a finished turn's work as one fold. */

import { type Item, isFailedReply, type LiveItem } from "../../../index.ts";
import { joinAttempts } from "./attempts.ts";
import { AwaitedCalls } from "./awaited-calls.ts";
import type { ItemOf, Row } from "./types.ts";

const WORK_NOTICES = ["allowed", "denied", "answered", "timed_out"];

export function finishedRows(items: readonly Item[], gaps: readonly string[], hasOlder: boolean): Row[] {
  const rows: Row[] = [];
  let awaiting = new AwaitedCalls();
  for (const [index, item] of items.entries()) {
    const key = item.replaces ?? item.id;
    if (gaps.includes(item.id)) rows.push({ type: "gap", key: `gap ${key}` });
    switch (item.kind) {
      case "user":
        awaiting.close("unknown");
        rows.push({ type: "prompt", key, item });
        break;
      case "assistant": {
        const own = replyRows(item, items[index + 1]);
        // Once the run is stopped, pi starts no more of a reply's calls. It starts no call of a reply that broke off.
        awaiting.close(item.stopReason === "aborted" ? "notRun" : "unknown");
        awaiting = new AwaitedCalls(own.filter((row) => row.type === "tool"));
        if (item.stopReason === "error" || item.stopReason === "aborted") awaiting.close("notRun");
        rows.push(...own);
        break;
      }
      case "tool": {
        const { name, callId } = item;
        // A result at the very top has its call on an older page, and is shown with that call once the page loads.
        if (!awaiting.addResult(item) && (rows.length > 0 || !hasOlder)) {
          rows.push({ type: "tool", key, item, work: true, name, callId, input: { text: "" }, result: item });
        }
        break;
      }
      case "shell":
        rows.push({ type: "shell", key, item, shown: item });
        break;
      case "summary":
      case "custom":
        rows.push({ type: "aside", key, item, work: false });
        break;
      case "notice":
        if (item.code === "denied") awaiting.addDenial(item);
        if (item.code === "aborted") awaiting.close("notRun");
        rows.push({ type: "aside", key, item, work: WORK_NOTICES.includes(item.code) });
        break;
    }
  }
  return joinAttempts(rows);
}

/** A running tool has no row of its own. It is drawn in the row of its call. */
export function liveRows(live: readonly LiveItem[]): Row[] {
  return live.flatMap((item): Row[] => {
    if (item.kind === "shell") return [{ type: "shell", key: item.id, shown: item }];
    return item.kind === "assistant" ? blockRows(item.id, item.content, undefined, false) : [];
  });
}

/**
 * Groups each stretch of work into a fold.
 *
 * @param running If true, the last stretch of work may not be over, and is left unfolded.
 * @param isOpen Called with a fold's key and its members.
 */
export function folded(rows: Row[], running: boolean, isOpen: (key: string, members: Row[]) => boolean): Row[] {
  const result: Row[] = [];
  let members: Row[] = [];
  const endStretch = (finished: boolean): void => {
    // The key comes from the last member, since loading an older page can add members at the start.
    const key = `fold ${members.at(-1)?.key}`;
    const folds = finished && members.some((row) => row.type === "tool");
    const open = !folds || isOpen(key, members);
    if (folds) result.push({ type: "fold", key, members, open });
    if (open) for (const row of members) result.push(row);
    members = [];
  };
  const lastWords = lastWordsOfUnansweredTurns(rows, running);
  for (const row of rows) {
    if (row.work && !(row.type === "reply" && lastWords.has(row.item))) {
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
  if (row.type === "failure") return row.latest.id === id || row.earlier.some((attempt) => attempt.id === id);
  return row.item?.id === id || (row.type === "tool" && row.result?.id === id);
}

/**
 * Finds the replies to keep out of folds. If a turn's last text came together with tool calls, that text serves as the
 * turn's answer.
 */
function lastWordsOfUnansweredTurns(rows: Row[], running: boolean): Set<Row["item"]> {
  const replies = new Set<Row["item"]>();
  let last: Row | undefined;
  const endTurn = (): void => {
    if (last?.work) replies.add(last.item);
    last = undefined;
  };
  for (const row of rows) {
    if (row.type === "prompt") endTurn();
    if (row.type === "reply") last = row;
  }
  const stillWorking = running && rows.at(-1)?.work;
  if (!stillWorking) endTurn();
  return replies;
}

function replyRows(item: ItemOf<"assistant">, next: Item | undefined): Row[] {
  const key = item.replaces ?? item.id;
  const work = item.stopReason === "toolUse";
  const rows = blockRows(key, item.content, item, work);
  if (isFailedReply(item)) return [...rows, { type: "failure", key: `${key} ending`, item, earlier: [], latest: item }];
  const toldByNotice = item.stopReason === "aborted" && next?.kind === "notice" && next.code === "aborted";
  const endsBadly = ["aborted", "length"].includes(item.stopReason) && !toldByNotice;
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
