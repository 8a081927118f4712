/** Prepares pi's entries for the store, and keeps the facts that follow from them. */

import { randomUUID } from "node:crypto";
import type { AgentSession, SessionEntry } from "@earendil-works/pi-coding-agent";
import { LIMITS } from "../../protocol/limits.ts";
import type { Amendment } from "../session/agent.ts";
import type { Change, Facts, NewEntry, OpenCall, ShellCommand } from "../store/store.ts";
import { type Message, NOTICE, type Origin, toItem } from "./items.ts";
import { toJson } from "./json.ts";
import { addUsage, contextTokens, NO_USAGE } from "./usage.ts";

const UNKNOWN_OUTCOME =
  "The outcome of this tool call is unknown: the run was interrupted before a result was recorded. " +
  "It may not have started, may have finished, or may still be running. Check before you repeat it.";

const UNKNOWN_SHELL_OUTCOME =
  "The outcome of this command is unknown: the server was interrupted before a result was recorded.";

export const LEAF_MARKER = "pier.leaf";

export const NO_FACTS: Facts = {
  name: null,
  leaf: null,
  head: null,
  model: null,
  thinkingLevel: "off",
  usage: NO_USAGE,
  contextTokens: null,
};

/** Only the facts, even when given a session's whole state, so that a change never overwrites the rest. */
export function factsOf({ name, leaf, head, model, thinkingLevel, usage, contextTokens }: Facts): Facts {
  return { name, leaf, head, model, thinkingLevel, usage, contextTokens };
}

interface Provenance {
  origin?: Origin | undefined;
  /** The entry's line in a file, which is stored to the letter. */
  json?: string | undefined;
}

/** Prepares `entry`, whose nearest visible ancestor is `parent`, and moves `facts` on to it. */
export function record(
  facts: Facts,
  entry: SessionEntry,
  parent: string | null,
  { origin, json }: Provenance = {},
): NewEntry {
  const shown = toItem(entry, parent, origin);
  facts.leaf = entry.id;
  facts.head = shown ? entry.id : parent;
  tally(facts, entry);
  return { id: entry.id, json: json ?? toJson(entry), values: [], ...shown };
}

export function tally(facts: Facts, entry: SessionEntry): void {
  const message = entry.type === "message" ? entry.message : undefined;
  if (message?.role === "assistant" || message?.role === "toolResult")
    facts.usage = addUsage(facts.usage, message.usage);
  if (entry.type === "usage" || entry.type === "compaction" || entry.type === "branch_summary") {
    facts.usage = addUsage(facts.usage, entry.usage);
  }

  if (entry.type === "compaction") facts.contextTokens = null;
  if (message?.role === "assistant" && !endedEarly(message.stopReason)) {
    facts.contextTokens = contextTokens(message.usage) || facts.contextTokens;
  }
  if (entry.type === "session_info") {
    facts.name = [...String(entry.name ?? "").trim()].slice(0, LIMITS.nameLength).join("") || null;
  }
}

/** Such a reply's usage is incomplete, and pi does not run its tool calls. */
export function endedEarly(stopReason: string): boolean {
  return stopReason === "error" || stopReason === "aborted";
}

/** Writes by hand what a loaded agent would have pi append. */
export function amend(stored: Facts, calls: OpenCall[], amendments: Amendment[]): Change {
  const facts = factsOf(stored);
  // pi's own ids are short because it can check them against every entry. These need no check.
  const next = (): Pick<SessionEntry, "id" | "parentId" | "timestamp"> => {
    return { id: randomUUID(), parentId: facts.leaf, timestamp: new Date().toISOString() };
  };

  const results = calls.map((call) => {
    const origin = { replaces: call.id, by: call.shell?.by };
    return record(facts, { type: "message", ...next(), message: resultOf(call) }, facts.head, { origin });
  });
  const notes = amendments.map((amendment) => {
    const entry: SessionEntry =
      amendment.type === "name"
        ? { type: "session_info", ...next(), name: amendment.name }
        : { type: "custom", ...next(), customType: NOTICE, data: noticeData(amendment) };
    return record(facts, entry, facts.head);
  });
  return { state: facts, entries: [...results, ...notes], closeCalls: calls.map((call) => call.id) };
}

/** pi goes on from a file's last entry. This one says nothing, and only makes that the right place. */
export function leafMarker(parentId: string | null): SessionEntry {
  return { type: "custom", id: randomUUID(), parentId, timestamp: new Date().toISOString(), customType: LEAF_MARKER };
}

export function noticeData({ code, text, by }: Extract<Amendment, { type: "notice" }>): object {
  return { code, text, by };
}

export type ShellResult = Awaited<ReturnType<AgentSession["executeBash"]>>;

/** The result of a shell command that has no exit code. */
export function withoutOutcome(output: string): ShellResult {
  return { output, exitCode: undefined, cancelled: false, truncated: false };
}

export function shellMessage({ command, exclude }: ShellCommand, result: ShellResult): Message {
  return { role: "bashExecution", command, ...result, excludeFromContext: exclude, timestamp: Date.now() };
}

function resultOf(call: OpenCall): Message {
  if (call.result !== null) return JSON.parse(call.result) as Message;
  if (call.shell) return shellMessage(call.shell, withoutOutcome(UNKNOWN_SHELL_OUTCOME));
  return {
    role: "toolResult",
    toolCallId: call.callId,
    toolName: call.name,
    content: [{ type: "text", text: UNKNOWN_OUTCOME }],
    isError: true,
    timestamp: Date.now(),
  };
}
