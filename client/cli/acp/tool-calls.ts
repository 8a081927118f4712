/** Tells the editor about each tool call: that it was made, how it is going, and its result. */

import type { ToolCall, ToolCallContent, ToolCallStatus } from "@agentclientprotocol/sdk";
import type { Block, Item, LiveItem, Session, View } from "../../index.ts";
import { describeCall, parseFields } from "./call-description.ts";
import { fenced, toContent } from "./content.ts";
import { diffsOfPatch } from "./diffs.ts";
import type { Editor } from "./editor.ts";

type LiveTool = Extract<LiveItem, { kind: "tool" }>;

interface OpenCall {
  toolCallId: string;
  /** The file that the call names, as an absolute path. */
  path: string | undefined;
  showsOutput: boolean;
  /** What the editor was last told. */
  status: ToolCallStatus;
  output: string;
}

const STATUSES: Record<LiveTool["status"], ToolCallStatus> = {
  running: "in_progress",
  done: "completed",
  failed: "failed",
};

export class ToolCalls {
  /** The calls that have no result yet, by pi's id. */
  private readonly open = new Map<string, OpenCall>();
  /** How often each id has occurred. ACP needs unique ids, and some providers number the calls of each reply afresh. */
  private readonly uses = new Map<string, number>();

  constructor(
    private readonly session: Session,
    private readonly editor: Editor,
  ) {}

  /** The id by which the editor knows an open call. */
  idOf(callId: string): string | undefined {
    return this.open.get(callId)?.toolCallId;
  }

  async announce(block: Extract<Block, { type: "toolCall" }>): Promise<void> {
    this.start(block.callId, block.name, await this.session.fullText(block));
  }

  async finish(item: Extract<Item, { kind: "tool" }>): Promise<void> {
    const call = this.open.get(item.callId) ?? this.start(item.callId, item.name, "{}");
    const diffs = item.failed ? undefined : await this.diffsOf(item, call);
    this.open.delete(item.callId);
    this.editor.update({
      sessionUpdate: "tool_call_update",
      toolCallId: call.toolCallId,
      status: item.failed ? "failed" : "completed",
      ...(diffs ?? { content: await this.outputOf(item) }),
    });
  }

  showProgress({ live, dialogs, phase }: View): void {
    for (const tool of live) {
      if (tool.kind !== "tool") continue;
      // In a session that was resumed during a call, the editor has not been sent the reply that made the call.
      const call = this.open.get(tool.callId) ?? this.start(tool.callId, tool.name, "{}");
      const awaitsApproval = dialogs.some((dialog) => dialog.callId === tool.callId);
      this.update(call, awaitsApproval ? "pending" : STATUSES[tool.status], tool.content[0]?.text ?? "");
    }
    if (phase !== "idle") return;
    // These calls will never get a result, as on a branch that ends in the middle of a turn.
    for (const call of this.open.values()) this.update(call, "failed", call.output);
    this.open.clear();
  }

  private start(callId: string, name: string, json: string): OpenCall {
    const uses = (this.uses.get(callId) ?? 0) + 1;
    this.uses.set(callId, uses);
    const toolCallId = uses === 1 ? callId : `${callId}-${uses}`;
    const description = describeCall(name, json, this.session.view.cwd);
    this.editor.update({ sessionUpdate: "tool_call", toolCallId, status: "pending", ...description });

    const path = description.locations?.[0]?.path;
    const call: OpenCall = {
      toolCallId,
      path,
      showsOutput: description.kind !== "edit",
      status: "pending",
      output: "",
    };
    this.open.set(callId, call);
    return call;
  }

  private update(call: OpenCall, status: ToolCallStatus, output: string): void {
    const grew = call.showsOutput && output !== call.output;
    if (status === call.status && !grew) return;
    call.status = status;
    call.output = output;
    const content: ToolCallContent[] = [{ type: "content", content: { type: "text", text: fenced(output) } }];
    this.editor.update({
      sessionUpdate: "tool_call_update",
      toolCallId: call.toolCallId,
      status,
      ...(grew && { content }),
    });
  }

  private async diffsOf({ content }: Item, { path }: OpenCall): Promise<Partial<ToolCall> | undefined> {
    const details = content.find((block) => block.type === "details");
    if (!details || path === undefined) return undefined;
    const { patch } = parseFields(await this.session.fullText(details));
    return typeof patch === "string" ? diffsOfPatch(path, patch) : undefined;
  }

  private async outputOf({ content }: Item): Promise<ToolCallContent[]> {
    const blocks = await toContent(content, this.session);
    return blocks.map((block) => ({
      type: "content",
      content: block.type === "text" ? { type: "text", text: fenced(block.text) } : block,
    }));
  }
}
