/** Tracks each tool call, from the reply that requests the call to the entry that holds its result. */

import type { AssistantMessage, ToolResultMessage } from "@earendil-works/pi-ai";
import type { AgentSessionEvent } from "@earendil-works/pi-coding-agent";
import type { OpenCall } from "../../common/entries.ts";
import { newId } from "../../common/ids.ts";
import { label } from "../transcript/blocks.ts";
import { endedEarly } from "../transcript/entries.ts";
import { outputOf, parts } from "../transcript/items.ts";
import { toJson } from "../transcript/json.ts";
import type { AgentContext } from "./context.ts";
import { patchOfWrite } from "./write-diff.ts";

type ToolStart = Extract<AgentSessionEvent, { type: "tool_execution_start" }>;
type ToolEnd = Extract<AgentSessionEvent, { type: "tool_execution_end" }>;
type ToolCall = Extract<OpenCall, { callId: string }>;
type Step = "waiting" | "running" | "ended";

export class ToolCalls {
  /**
   * The calls that have no result entry yet, in order. Some providers reuse an id, so a call is matched by its step as
   * well as its id.
   */
  private open: { call: ToolCall; step: Step; patch?: string | undefined }[] = [];

  constructor(
    private readonly context: AgentContext,
    private readonly dataDir: string | undefined,
  ) {}

  requested(reply: AssistantMessage): void {
    if (endedEarly(reply.stopReason)) return;
    for (const part of parts(reply.content)) {
      if (part.type !== "toolCall") continue;
      const call = { id: newId(), position: this.open.length, callId: part.id, name: part.name, result: null };
      this.open.push({ call, step: "waiting" });
      this.context.pending.openCall(call);
    }
  }

  started(callId: string): void {
    const call = this.advance(callId, "waiting", "running");
    if (call)
      this.context.host.show({ type: "toolStarted", id: call.id, callId: label(callId), name: label(call.name) });
  }

  /** pi waits for this before it runs the call. */
  async prepare(cwd: string, { toolCallId, toolName, args }: ToolStart): Promise<void> {
    const running = this.open.find(({ call, step }) => call.callId === toolCallId && step === "running");
    if (running && toolName === "write") running.patch = await patchOfWrite(cwd, args ?? {}, this.dataDir);
  }

  printed(
    callId: string,
    partialResult: { content?: unknown; details?: { fullOutputPath?: unknown } } | undefined,
  ): void {
    const running = this.open.find(({ call, step }) => call.callId === callId && step === "running");
    if (!running) return;
    this.context.host.show({
      type: "toolOutput",
      id: running.call.id,
      text: outputOf(partialResult),
      status: "running",
    });

    // Store the file's path now. After a crash, the model needs it to read the file, and a deletion to remove it.
    const outputFile = partialResult?.details?.fullOutputPath;
    if (typeof outputFile !== "string" || running.call.outputFile) return;
    running.call = { ...running.call, outputFile };
    this.context.pending.openCall(running.call);
    this.context.commits.commitSoon();
  }

  /**
   * pi appends the results of parallel calls only when all have ended, so each result is first stored in its open call.
   */
  async ended({ toolCallId, toolName, result, isError, durationMs }: ToolEnd): Promise<void> {
    const call = this.advance(toolCallId, "running", "ended");
    // If this is the only call, pi appends its entry at once.
    if (!call || this.open.length === 1) return;

    const { content = [], details, usage } = result ?? {};
    const message: ToolResultMessage = {
      role: "toolResult",
      toolCallId,
      toolName,
      content,
      details,
      usage,
      isError,
      durationMs,
      timestamp: Date.now(),
    };
    this.context.pending.openCall({ ...call, result: toJson(message) });
    await this.context.commits.commit();
    this.context.host.show({
      type: "toolOutput",
      id: call.id,
      text: outputOf(message),
      status: isError ? "failed" : "done",
    });
  }

  appended(result: ToolResultMessage): void {
    const finished = this.open.find(({ call }) => call.callId === result.toolCallId);
    if (!finished) return;
    this.open = this.open.filter((other) => other !== finished);
    this.context.pending.cameFrom(result, {
      replaces: finished.call.id,
      patch: result.isError ? undefined : finished.patch,
    });
    this.context.pending.closeCall(finished.call.id);
  }

  /** A run that fails inside pi can leave calls with no result. pi makes up their results for its next request. */
  runEnded(): void {
    for (const { call } of this.open.splice(0)) this.context.pending.closeCall(call.id);
  }

  private advance(callId: string, from: Step, to: Step): ToolCall | undefined {
    const found = this.open.find(({ call, step }) => call.callId === callId && step === from);
    if (found) found.step = to;
    return found?.call;
  }
}
