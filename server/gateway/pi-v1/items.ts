/**
 * Converts items to version 1's three kinds: user, assistant and tool. Anything else is left out or turned into text.
 */

import { decodeCbor } from "../../../protocol/cbor-decode.ts";
import type { Block, Item, Reference, Usage } from "../../../protocol/items.ts";
import type { LiveBlock, LiveItem } from "../../../protocol/live.ts";
import type { Model, QueueEntry } from "../../../protocol/snapshot.ts";
import { decodeText } from "../../../protocol/text.ts";
import { parseJson } from "../socket/decode.ts";

/** The most bytes of large values that are fetched for one item. */
const ITEM_BYTES = 2 * 1024 * 1024;
/** pi's client takes some 8 ms to check each JSON node of a tool's input, so an input with more is sent as text. */
const INPUT_NODES = 32;

export type PiItem = { id: string; role: "user" | "assistant" | "tool" } & Record<string, unknown>;

export interface Converted {
  item: PiItem;
  bytes: number;
  nodes: number;
  /** The input of each of its tool calls. */
  inputs: Map<string, unknown>;
}

type Read = (reference: Reference) => Promise<Uint8Array>;
export type InputOf = (callId: string) => unknown;

/** A finished item keeps the id of the live item that it replaces, since the client pairs the two by id. */
export async function convert(item: Item, read: Read, inputOf: InputOf): Promise<Converted | undefined> {
  if (item.kind !== "user" && item.kind !== "assistant" && item.kind !== "tool") return undefined;
  const { parts, inputs, bytes } = await contentOf(item, read);
  const common = { id: item.replaces ?? item.id, role: item.kind, timestamp: Math.max(0, item.time), content: parts };
  if (item.kind === "user") return { item: common, bytes, nodes: 0, inputs };
  if (item.kind === "tool") {
    const input = inputOf(item.callId);
    return {
      item: { ...common, ...toolFields(item, input, item.failed ? "error" : "complete") },
      bytes,
      nodes: nodesIn(input),
      inputs,
    };
  }
  const [provider, ...id] = item.model.split("/");
  const fields = { model: modelRef({ provider, id: id.join("/") }), usage: usageOf(item.usage), ...endingOf(item) };
  return { item: { ...common, ...fields }, bytes, nodes: nodesIn([...inputs.values()]) - 1, inputs };
}

/** Estimates the size of the converted item in bytes, without fetching anything. */
export function sizeOf({ kind, content }: Item): number {
  if (kind !== "user" && kind !== "assistant" && kind !== "tool") return 0;
  let bytes = 0;
  for (const block of content) {
    if (block.type === "details") continue;
    const fetched = (block.type === "image" ? block.data : block.full)?.bytes ?? 0;
    if (bytes + fetched <= ITEM_BYTES) bytes += fetched;
  }
  return bytes;
}

/** Undefined for a person's shell command. */
export function convertLive(item: LiveItem, model: Model | null, inputOf: InputOf): PiItem | undefined {
  if (item.kind === "shell") return undefined;
  const common = { id: item.id, role: item.kind, timestamp: item.time, content: item.content.map(livePart) };
  if (item.kind === "assistant") return { ...common, model: modelRef(model), status: "streaming" };
  const status = ({ running: "running", done: "complete", failed: "error" } as const)[item.status];
  return { ...common, ...toolFields(item, inputOf(item.callId), status) };
}

export function convertQueued({ id, preview }: QueueEntry, timestamp: number): PiItem {
  return { id, role: "user", content: [{ type: "text", text: preview }], timestamp };
}

export function modelRef(model: { provider: string | undefined; id: string } | null): object {
  return { provider: named(model?.provider), id: named(model?.id) };
}

async function contentOf(item: Item, read: Read): Promise<{ parts: object[] } & Pick<Converted, "inputs" | "bytes">> {
  const inputs = new Map<string, unknown>();
  const parts: object[] = [];
  let bytes = 0;
  const fetch = (reference: Reference | undefined): Promise<Uint8Array> | undefined => {
    if (!reference || bytes + reference.bytes > ITEM_BYTES) return undefined;
    bytes += reference.bytes;
    return read(reference);
  };

  const more = await fetch(item.more);
  for (const block of item.content.concat(more ? (decodeCbor(more) as Block[]) : [])) {
    if (block.type === "details") continue;
    if (block.type === "image") {
      const data = item.kind === "assistant" ? undefined : await fetch(block.data);
      const image = data && {
        type: "image",
        mimeType: named(block.mimeType),
        data: Buffer.from(data).toString("base64"),
      };
      parts.push(image ?? { type: "text", text: "[An image is left out.]" });
      continue;
    }
    const whole = await fetch(block.full);
    const text = whole ? decodeText(whole) : block.text + (block.full ? "\n[The rest is left out.]" : "");
    bytes += block.text.length;
    if (item.kind !== "assistant") {
      parts.push({ type: "text", text });
    } else if (block.type === "toolCall") {
      inputs.set(block.callId, toInput(text));
      parts.push({ ...livePart({ ...block, text }), input: inputs.get(block.callId) });
    } else {
      parts.push(livePart({ type: block.type, text }));
    }
  }
  return { parts, inputs, bytes };
}

/** A call's input is its raw text for as long as it streams. */
function livePart({ type, text, callId, name }: Omit<LiveBlock, "position">): object {
  if (type === "toolCall") return { type, toolCallId: named(callId), toolName: named(name), input: text };
  return type === "thinking" ? { type, thinking: text } : { type, text };
}

function toolFields({ callId, name }: { callId: string; name: string }, input: unknown, status: string): object {
  return { toolCallId: named(callId), toolName: named(name), input, status, isError: status === "error" };
}

function endingOf({ stopReason, error }: Extract<Item, { kind: "assistant" }>): object {
  if (stopReason === "error" || stopReason === "aborted")
    return { status: stopReason, stopReason, errorMessage: error || undefined };
  return { status: "complete", stopReason: stopReason === "length" || stopReason === "toolUse" ? stopReason : "stop" };
}

/** Items keep only the total cost. */
function usageOf({ cost, ...tokens }: Usage): object {
  const totalTokens = tokens.input + tokens.output + tokens.cacheRead + tokens.cacheWrite;
  return { ...tokens, totalTokens, cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: cost } };
}

function toInput(json: string): unknown {
  try {
    const input = parseJson(json, 2 * INPUT_NODES);
    return nodesIn(input) <= INPUT_NODES && !hasUnsafeNumber(input) ? input : json;
  } catch {
    return json;
  }
}

function hasUnsafeNumber(value: unknown): boolean {
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return typeof value === "object" && value !== null && Object.values(value).some(hasUnsafeNumber);
}

function nodesIn(value: unknown): number {
  const members = typeof value === "object" && value !== null ? Object.values(value) : [];
  return members.reduce((total: number, member) => total + nodesIn(member), 1);
}

/** Version 1 does not allow an empty name. */
function named(name: string | undefined): string {
  return name || "unknown";
}
