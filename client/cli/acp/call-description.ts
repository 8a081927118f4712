/** Describes a call of one of pi's tools in ACP's terms. */

import type { ToolCall, ToolKind } from "@agentclientprotocol/sdk";
import { expandPath } from "../../../local/paths.ts";
import { diffsOfEdits } from "./diffs.ts";

export type CallDescription = Omit<ToolCall, "toolCallId" | "status">;

/** For each built-in tool, its kind, the first word of its title, and the argument that follows that word. */
const BUILT_IN = new Map<string, { kind: ToolKind; verb: string; subject: string }>([
  ["read", { kind: "read", verb: "Read", subject: "path" }],
  ["edit", { kind: "edit", verb: "Edit", subject: "path" }],
  ["write", { kind: "edit", verb: "Write", subject: "path" }],
  ["ls", { kind: "search", verb: "List", subject: "path" }],
  ["grep", { kind: "search", verb: "Search for", subject: "pattern" }],
  ["find", { kind: "search", verb: "Find", subject: "pattern" }],
  ["bash", { kind: "execute", verb: "", subject: "command" }],
]);

/** @param json The call's arguments. They come from the model, so any of them may be missing or of the wrong type. */
export function describeCall(name: string, json: string, cwd: string): CallDescription {
  const rawInput = parseFields(json);
  const tool = BUILT_IN.get(name);
  if (!tool) return { name, title: name, kind: "other", rawInput };

  const subject = rawInput[tool.subject];
  const title = typeof subject === "string" ? `${tool.verb} ${subject}`.trim() : "";
  const description: CallDescription = { name, title: title || name, kind: tool.kind, rawInput };
  if (typeof rawInput.path !== "string" || (tool.kind !== "read" && tool.kind !== "edit")) return description;

  const path = expandPath(rawInput.path, cwd);
  const { offset } = rawInput;
  const line = typeof offset === "number" && Number.isInteger(offset) && offset > 0 ? offset : undefined;
  description.locations = [{ path, line }];
  if (name === "edit") description.content = diffsOfEdits(path, rawInput);
  return description;
}

/** Returns no fields for anything but a JSON object. */
export function parseFields(json: string): Record<string, unknown> {
  try {
    const value: unknown = JSON.parse(json);
    return typeof value === "object" && value !== null ? (value as Record<string, unknown>) : {};
  } catch {
    return {};
  }
}
