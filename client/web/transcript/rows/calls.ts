/** Reads a tool call's arguments, which may be half streamed, cut short, or of any shape. */

import type { ToolRow } from "./types.ts";

export type Arguments = Record<string, unknown>;

const TELLING_FIELDS = ["command", "pattern", "path", "query", "url"];

export function parseObject(json: string): Arguments | undefined {
  try {
    const value: unknown = JSON.parse(json);
    return typeof value === "object" && value !== null ? (value as Arguments) : undefined;
  } catch {
    return undefined;
  }
}

/** Reads a string field, or as much of it as has arrived. */
export function field(json: string, name: string): string | undefined {
  const whole = parseObject(json);
  if (whole) return typeof whole[name] === "string" ? whole[name] : undefined;
  const [, written] = new RegExp(`"${name}"\\s*:\\s*"((?:[^"\\\\]|\\\\[^u]|\\\\u[\\da-fA-F]{4})*)`).exec(json) ?? [];
  return written === undefined ? undefined : (parseObject(`{"text":"${written}"}`)?.text as string | undefined);
}

/** What the call is about, in a line. */
export function subjectOf(json: string): string {
  const subject = TELLING_FIELDS.map((name) => field(json, name)).find(Boolean) ?? (json === "{}" ? "" : json);
  return subject.slice(0, 300);
}

export function changedFile({ name, input, result }: ToolRow): string | undefined {
  const changes = (name === "edit" || name === "write") && result && !result.failed;
  return changes ? field(input.text, "path") : undefined;
}
