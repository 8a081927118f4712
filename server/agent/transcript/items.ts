/** Turns pi's entries into items. Entries also come from extensions and files, so their shape is not trusted. */

import type { ImageContent, TextContent, ThinkingContent, ToolCall } from "@earendil-works/pi-ai";
import type { SessionEntry, SessionMessageEntry } from "@earendil-works/pi-coding-agent";
import { Value } from "typebox/value";
import { NOTICE } from "../../../local/pier-entries.ts";
import type { Item } from "../../../protocol/items.ts";
import { Actor } from "../../../protocol/people.ts";
import { firstBytes } from "../../../protocol/text.ts";
import type { LargeValue } from "../../common/entries.ts";
import { NO_USAGE } from "../../common/entries.ts";
import { fitBlocks, label, type WholeBlock } from "./blocks.ts";
import { toJson } from "./json.ts";
import { addUsage, count } from "./usage.ts";

const ERROR_BYTES = 2048;

export type Message = SessionMessageEntry["message"];
type Part = TextContent | ThinkingContent | ToolCall | ImageContent;

/** The live item or queued prompt that became an entry, and the entry's author. */
export interface Origin extends Pick<Item, "replaces" | "by"> {
  /** The diff of what a tool call changed in a file, if pi's entry does not include one. */
  patch?: string | undefined;
}

/** What is particular to each kind of item. */
type Particulars<Kind = Item> = Kind extends Item ? Omit<Kind, "id" | "parent" | "time" | "content"> : never;

interface Sketch {
  particulars: Particulars;
  blocks: WholeBlock[];
}

export function isVisible(entry: SessionEntry): boolean {
  return sketch(entry) !== undefined;
}

export function toItem(
  entry: SessionEntry,
  parent: string | null,
  { patch, ...origin }: Origin = {},
): { item: Item; values: LargeValue[] } | undefined {
  const { particulars, blocks } = sketch(entry) ?? {};
  if (!particulars || !blocks) return undefined;
  if (patch && !blocks.some(({ type }) => type === "details")) blocks.push(...details({ patch }));

  const { values, ...body } = fitBlocks(blocks, particulars.kind === "tool" || particulars.kind === "shell");
  const time = Date.parse(entry.timestamp) || 0;
  return { item: { id: entry.id, parent, time, ...origin, ...particulars, ...body }, values };
}

/** The text of a tool's result or partial result. */
export function outputOf(result: { content?: unknown } | undefined): string {
  return parts(result?.content)
    .flatMap((part) => (part.type === "text" ? String(part.text ?? "") : []))
    .join("\n");
}

export function shortError(message: unknown): string {
  return firstBytes(String(message), ERROR_BYTES);
}

function sketch(entry: SessionEntry): Sketch | undefined {
  switch (entry.type) {
    case "message":
      return sketchMessage(entry.message);
    case "custom_message":
      return entry.display ? sketchCustom(entry) : undefined;
    case "compaction":
      return sketchSummary("compaction", entry.summary);
    case "branch_summary":
      return sketchSummary("branch", entry.summary);
    case "custom": {
      if (entry.customType !== NOTICE) return undefined;
      const notice = entry.data as { code?: unknown; text?: unknown; by?: unknown } | undefined;
      return {
        particulars: { kind: "notice", code: label(notice?.code), by: actor(notice?.by) },
        blocks: [text(notice?.text)],
      };
    }
    default:
      return undefined;
  }
}

function sketchMessage(message: Message | undefined): Sketch | undefined {
  switch (message?.role) {
    case "user":
      return { particulars: { kind: "user" }, blocks: blocksOf(message.content) };
    case "assistant": {
      const particulars: Particulars = {
        kind: "assistant",
        model: label(`${message.provider}/${message.model}`),
        stopReason: label(message.stopReason),
        error: message.errorMessage ? shortError(message.errorMessage) : undefined,
        usage: addUsage(NO_USAGE, message.usage),
      };
      return { particulars, blocks: blocksOf(message.content) };
    }
    case "toolResult": {
      const particulars: Particulars = {
        kind: "tool",
        callId: label(message.toolCallId),
        name: label(message.toolName),
        failed: Boolean(message.isError),
        durationMs: message.durationMs === undefined ? undefined : count(message.durationMs),
      };
      return { particulars, blocks: [...blocksOf(message.content), ...details(message.details)] };
    }
    case "bashExecution": {
      const exitCode = Number.isSafeInteger(message.exitCode) ? Number(message.exitCode) : null;
      const excluded = Boolean(message.excludeFromContext);
      const stopped = Boolean(message.cancelled);
      const truncated = Boolean(message.truncated);
      return {
        particulars: { kind: "shell", exitCode, excluded, stopped, truncated },
        blocks: [text(message.command), text(message.output)],
      };
    }
    case "custom":
      return message.display ? sketchCustom(message) : undefined;
    case "compactionSummary":
      return sketchSummary("compaction", message.summary);
    case "branchSummary":
      return sketchSummary("branch", message.summary);
    default:
      return undefined;
  }
}

function actor(value: unknown): Actor | undefined {
  return Value.Check(Actor, value) ? { name: label(value.name), role: value.role, link: value.link } : undefined;
}

function sketchSummary(reason: "compaction" | "branch", summary: unknown): Sketch {
  return { particulars: { kind: "summary", reason }, blocks: [text(summary)] };
}

function sketchCustom(custom: { customType: string; content: unknown; details?: unknown }): Sketch {
  const blocks = [...blocksOf(custom.content), ...details(custom.details)];
  return { particulars: { kind: "custom", customType: label(custom.customType) }, blocks };
}

function blocksOf(content: unknown): WholeBlock[] {
  return parts(content).flatMap((part): WholeBlock | [] => {
    switch (part.type) {
      case "text":
        return text(part.text);
      case "thinking":
        return { type: "thinking", text: String(part.thinking ?? "") };
      case "toolCall":
        return { type: "toolCall", callId: label(part.id), name: label(part.name), text: toJson(part.arguments ?? {}) };
      case "image":
        return { type: "image", mimeType: label(part.mimeType), data: Buffer.from(String(part.data), "base64") };
      default:
        return [];
    }
  });
}

export function parts(content: unknown): Part[] {
  if (typeof content === "string") return [{ type: "text", text: content }];
  return Array.isArray(content) ? content.filter((part) => typeof part === "object" && part !== null) : [];
}

function text(value: unknown): WholeBlock {
  return { type: "text", text: String(value ?? "") };
}

function details(value: unknown): WholeBlock[] {
  const json = toJson(value);
  return json === "null" || json === "{}" ? [] : [{ type: "details", text: json }];
}
