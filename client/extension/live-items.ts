/** The reply and the tool calls that are under way in the terminal, and how much of each the server has been sent. */

import type { MessageUpdateEvent, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { HolderProgress } from "../../protocol/holding.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { BlockHeading, ToolStatus } from "../../protocol/live.ts";
import { lastBytes } from "../../protocol/text.ts";
import { newKey } from "../requests.ts";

interface Reply {
  kind: "assistant";
  id: string;
  /** `sent` counts characters, and is undefined until the server knows of the block. */
  blocks: Map<number, { heading: BlockHeading; text: string; sent?: number }>;
  length: number;
}

interface Tool {
  kind: "tool";
  id: string;
  callId: string;
  name: string;
  output: { text: string; status: ToolStatus };
  isSent: boolean;
}

/** The server shows no more than this, and even at three bytes a character it fits in a frame. */
const REPLY_LENGTH = LIMITS.liveReplyBytes;

export class LiveItems {
  private items: (Reply | Tool)[] = [];

  startReply(): void {
    this.items.push({ kind: "assistant", id: newKey(), blocks: new Map(), length: 0 });
  }

  /** The text is built only from deltas, since the partial message on an event can be many deltas ahead. */
  growReply({ assistantMessageEvent: event }: MessageUpdateEvent): void {
    const reply = this.items.findLast((item) => item.kind === "assistant");
    const [, type] = /^(text|thinking|toolcall)_(?:start|delta)$/.exec(event.type) ?? [];
    if (!reply || !type || !("contentIndex" in event) || reply.length > REPLY_LENGTH) return;

    const part = event.partial.content[event.contentIndex];
    const call = part?.type === "toolCall" ? part : undefined;
    const heading: BlockHeading =
      type === "toolcall"
        ? { type: "toolCall", callId: String(call?.id ?? ""), name: String(call?.name ?? "") }
        : { type: type === "text" ? "text" : "thinking" };
    const block = reply.blocks.get(event.contentIndex) ?? { heading, text: "" };
    const delta = "delta" in event ? event.delta : "";
    block.text += delta;
    reply.length += delta.length;
    reply.blocks.set(event.contentIndex, block);
  }

  startTool(callId: string, name: string): void {
    this.items.push({
      kind: "tool",
      id: newKey(),
      callId,
      name,
      output: { text: "", status: "running" },
      isSent: false,
    });
  }

  /** Some providers reuse an id, so only a call that is still running matches. */
  print(callId: string, text: string, status: ToolStatus): void {
    for (const item of this.items) {
      if (item.kind !== "tool" || item.callId !== callId || item.output.status !== "running") continue;
      item.output = { text: lastBytes(text, LIMITS.liveOutputBytes), status };
      item.isSent = false;
      return;
    }
  }

  /** Removes the item that has become this entry, and returns its id. */
  replaceWith(entry: SessionEntry): string | undefined {
    const message = entry.type === "message" ? entry.message : undefined;
    const replaced = this.items.find((item) =>
      item.kind === "tool"
        ? message?.role === "toolResult" && message.toolCallId === item.callId
        : message?.role === "assistant",
    );
    this.items = this.items.filter((item) => item !== replaced);
    return replaced?.id;
  }

  clear(): void {
    this.items = [];
  }

  /**
   * Lists every item with what is new in it, and marks that as sent.
   * @param whole Everything counts as new.
   */
  take(whole: boolean): HolderProgress[] {
    return this.items.map((item) => (item.kind === "tool" ? takeTool(item, whole) : takeReply(item, whole)));
  }
}

function takeTool(tool: Tool, whole: boolean): HolderProgress {
  const { kind, id, callId, name, output, isSent } = tool;
  tool.isSent = true;
  return { kind, id, callId, name, ...((whole || !isSent) && { output }) };
}

function takeReply({ kind, id, blocks }: Reply, whole: boolean): HolderProgress {
  const added = [];
  for (const [index, block] of blocks) {
    const from = whole ? undefined : block.sent;
    // Half of a surrogate pair cannot be encoded, so it waits for its other half.
    const text = block.text.slice(from ?? 0).replace(/[\ud800-\udbff]$/, "");
    if (from === undefined || text !== "") added.push({ block: index, heading: block.heading, text });
    block.sent = (from ?? 0) + text.length;
  }
  return { kind, id, added };
}
