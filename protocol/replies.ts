/** Recognises replies that failed or were empty. The server and the app must agree on what `retry` accepts. */

import type { Item } from "./items.ts";

/** The model ended normally, with no words and no call. Thinking alone is no answer. */
export function isEmptyReply(item: Item): boolean {
  if (item.kind !== "assistant" || item.stopReason !== "stop" || item.more) return false;
  return item.content.every(
    (block) => block.type === "thinking" || (block.type === "text" && block.text.trim() === ""),
  );
}

export function isFailedReply(item: Item): boolean {
  return (item.kind === "assistant" && item.stopReason === "error") || isEmptyReply(item);
}
