/** Works out a prompt's outcome from the transcript. */

import type { Item } from "./items.ts";
import { isCorrectionOf } from "./result.ts";
import type { Pause } from "./snapshot.ts";

export const STILL_QUEUED = " The prompt is still queued.";
export const STOPPED = "The run was stopped.";
export const INTERRUPTED = "The run was interrupted.";

const ENDING_NOTICES = ["interrupted", "aborted", "bad_directory", "agent_failed"];

export interface Exchange {
  /** The items after the prompt, up to the next prompt that started a run of its own. */
  items: Item[];
  /** A later prompt has started a run of its own. */
  over: boolean;
  /** The prompt was an extension's command, which need not bring a reply. */
  command: boolean;
}

/** Undefined if the prompt has no item. */
export function exchangeOf(items: readonly Item[], prompt: string): Exchange | undefined {
  const start = items.findLastIndex((item) => item.replaces === prompt);
  if (start === -1) return undefined;

  const later = items.slice(start + 1);
  const command = items[start]?.kind === "notice";
  let ended = command;
  const end = later.findIndex((item) => {
    // A prompt that an extension sends has no `by`.
    if (item.kind === "user") return ended && item.by !== undefined && !isCorrectionOf(prompt, item.replaces);
    if (item.kind === "notice" && item.code === "command") return true;
    ended = item.kind !== "tool" && (ended || mayEnd(item));
    return false;
  });
  return { items: end === -1 ? later : later.slice(0, end), over: end !== -1, command };
}

/** Why an exchange did not end well, or null if it did. */
export function failureIn({ items, command }: Omit<Exchange, "over">): string | null {
  const refusal = noticeIn(items, "command_failed") ?? noticeIn(items, "agent_failed") ?? noticeIn(items, "not_rerun");
  if (command && (refusal || !items.some(mayEnd))) return refusal ?? null;

  const last = items.findLast(mayEnd);
  if (last?.kind === "notice" && last.code === "aborted") return STOPPED;
  if (last?.kind === "notice" && last.code === "bad_directory") return noticeIn([last], last.code) ?? null;
  if (last?.kind !== "assistant") return noticeIn(items, "agent_failed") ?? INTERRUPTED;
  if (last.stopReason === "aborted") return STOPPED;
  if (last.stopReason === "error") return `The model failed: ${last.error ?? "it gave no reason"}.`;
  if (last.stopReason === "length") return "The answer was cut short, at the model's limit for output.";
  return last.stopReason === "toolUse" ? (noticeIn(items, "spending_cap") ?? null) : null;
}

export function whyStillQueued(items: readonly Item[], paused: Pause | null): string {
  const last = items.slice(-1);
  const notice = noticeIn(last, "run_failed") ?? noticeIn(last, "bad_directory") ?? noticeIn(last, "agent_failed");
  const reason = notice ?? `The queue is paused (${paused}).`;
  return reason + STILL_QUEUED;
}

function mayEnd(item: Item): boolean {
  return item.kind === "assistant" || (item.kind === "notice" && ENDING_NOTICES.includes(item.code));
}

function noticeIn(items: readonly Item[], code: string): string | undefined {
  const [said] = items.findLast((item) => item.kind === "notice" && item.code === code)?.content ?? [];
  return said?.type === "text" ? said.text : undefined;
}
