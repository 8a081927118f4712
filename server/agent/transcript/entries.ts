/** Prepares pi's entries for the store, and updates the facts that are derived from them. */

import { randomUUID } from "node:crypto";
import type { AgentSession, SessionEntry } from "@earendil-works/pi-coding-agent";
import { LEAF_MARKER, NOTICE } from "../../../local/pier-entries.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import {
  type Facts,
  factsOf,
  type NewEntry,
  type OpenCall,
  type PierEntry,
  type ShellCommand,
} from "../../common/entries.ts";
import type { Change } from "../../common/state.ts";
import { type Message, type Origin, toItem } from "./items.ts";
import { toJson } from "./json.ts";
import { addUsage, contextTokens } from "./usage.ts";

const UNKNOWN_OUTCOME =
  "The outcome of this tool call is unknown: the run was interrupted before a result was recorded. " +
  "It may not have started, may have finished, or may still be running. Check before you repeat it.";

const UNKNOWN_SHELL_OUTCOME =
  "The outcome of this command is unknown: the server was interrupted before a result was recorded.";

interface Provenance {
  origin?: Origin | undefined;
  /** The entry's line in an imported file, which is stored exactly as it was written. */
  json?: string | undefined;
}

/** @param parent The entry's nearest visible ancestor. */
export function prepare(entry: SessionEntry, parent: string | null, { origin, json }: Provenance = {}): NewEntry {
  return { id: entry.id, json: json ?? toJson(entry), values: [], ...toItem(entry, parent, origin) };
}

/** Prepares `entry` for the store, and updates `facts` with it as the leaf. */
export function record(
  facts: Facts,
  entry: SessionEntry,
  parent: string | null,
  provenance: Provenance = {},
): NewEntry {
  const prepared = prepare(entry, parent, provenance);
  facts.leaf = entry.id;
  facts.head = prepared.item ? entry.id : parent;
  tally(facts, entry);
  return prepared;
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

/** A reply that ended early has incomplete usage, and pi does not run its tool calls. */
export function endedEarly(stopReason: string): boolean {
  return stopReason === "error" || stopReason === "aborted";
}

/** Builds, without pi, the entries that a loaded agent would have pi append. */
export function appendEntries(stored: Facts, calls: OpenCall[], pierEntries: PierEntry[]): Change {
  const facts = factsOf(stored);
  // pi's ids can be short because pi checks them against every entry. A UUID is unique without that check.
  const next = (): Pick<SessionEntry, "id" | "parentId" | "timestamp"> => {
    return { id: randomUUID(), parentId: facts.leaf, timestamp: new Date().toISOString() };
  };

  const results = calls.map((call) => {
    const origin = { replaces: call.id, by: call.shell?.by };
    return record(facts, { type: "message", ...next(), message: resultOf(call) }, facts.head, { origin });
  });
  const notes = pierEntries.map((pierEntry) => {
    const entry: SessionEntry =
      pierEntry.type === "name"
        ? { type: "session_info", ...next(), name: pierEntry.name }
        : { type: "custom", ...next(), customType: NOTICE, data: noticeData(pierEntry) };
    return record(facts, entry, facts.head);
  });
  return { state: facts, entries: [...results, ...notes], closeCalls: calls.map((call) => call.id) };
}

export function leafMarker(parentId: string | null): SessionEntry {
  return { type: "custom", id: randomUUID(), parentId, timestamp: new Date().toISOString(), customType: LEAF_MARKER };
}

export function noticeData({ code, text, by }: Extract<PierEntry, { type: "notice" }>): object {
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
    content: [{ type: "text", text: UNKNOWN_OUTCOME + (call.outputFile ? `\n\nFull output: ${call.outputFile}` : "") }],
    isError: true,
    timestamp: Date.now(),
  };
}
