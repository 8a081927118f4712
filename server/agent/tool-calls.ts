/** Follows each tool call from the reply that makes it to the entry of its result. */

import type { AssistantMessage, ToolResultMessage } from "@earendil-works/pi-ai";
import type { AgentSessionEvent } from "@earendil-works/pi-coding-agent";
import type { AgentHost } from "../session/agent.ts";
import { newId } from "../session/environment.ts";
import type { OpenCall } from "../store/store.ts";
import { label } from "./blocks.ts";
import { endedEarly } from "./entries.ts";
import { outputOf, parts } from "./items.ts";
import type { Journal } from "./journal.ts";
import { toJson } from "./json.ts";
import { patchOfWrite } from "./overwrites.ts";

type ToolStart = Extract<AgentSessionEvent, { type: "tool_execution_start" }>;
type ToolEnd = Extract<AgentSessionEvent, { type: "tool_execution_end" }>;
type ToolCall = Extract<OpenCall, { callId: string }>;
type Step = "waiting" | "running" | "ended";

export class ToolCalls {
  /** The calls with no entry yet, in order. Some providers repeat an id, so a call is found by its step as well. */
  private open: { call: ToolCall; step: Step; patch?: string | undefined }[] = [];

  constructor(
    private readonly journal: Journal,
    private readonly host: AgentHost,
  ) {}

  requested(reply: AssistantMessage): void {
    if (endedEarly(reply.stopReason)) return;
    for (const part of parts(reply.content)) {
      if (part.type !== "toolCall") continue;
      const call = { id: newId(), position: this.open.length, callId: part.id, name: part.name, result: null };
      this.open.push({ call, step: "waiting" });
      this.journal.openCall(call);
    }
  }

  started(callId: string): void {
    const call = this.advance(callId, "waiting", "running");
    if (call) this.host.show({ type: "toolStarted", id: call.id, callId: label(callId), name: label(call.name) });
  }

  /** pi waits for this before it runs the call. */
  async prepare(cwd: string, { toolCallId, toolName, args }: ToolStart): Promise<void> {
    const running = this.open.find(({ call, step }) => call.callId === toolCallId && step === "running");
    if (running && toolName === "write") running.patch = await patchOfWrite(cwd, args ?? {});
  }

  printed(callId: string, partialResult: { content?: unknown } | undefined): void {
    const running = this.open.find(({ call, step }) => call.callId === callId && step === "running");
    if (!running) return;
    this.host.show({ type: "toolOutput", id: running.call.id, text: outputOf(partialResult), status: "running" });
  }

  /** pi appends the results of parallel calls only when all have ended, so each is stored here first. */
  async ended({ toolCallId, toolName, result, isError, durationMs }: ToolEnd): Promise<void> {
    const call = this.advance(toolCallId, "running", "ended");
    // The entry of a lone call follows at once.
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
    this.journal.openCall({ ...call, result: toJson(message) });
    await this.host.save();
    this.host.show({ type: "toolOutput", id: call.id, text: outputOf(message), status: isError ? "failed" : "done" });
  }

  appended(result: ToolResultMessage): void {
    const finished = this.open.find(({ call }) => call.callId === result.toolCallId);
    if (!finished) return;
    this.open = this.open.filter((other) => other !== finished);
    this.journal.cameFrom(result, { replaces: finished.call.id, patch: result.isError ? undefined : finished.patch });
    this.journal.closeCall(finished.call.id);
  }

  /** A run that fails inside pi can leave calls with no result. pi makes one up for its next request. */
  runEnded(): void {
    for (const { call } of this.open.splice(0)) this.journal.closeCall(call.id);
  }

  private advance(callId: string, from: Step, to: Step): ToolCall | undefined {
    const found = this.open.find(({ call, step }) => call.callId === callId && step === from);
    if (found) found.step = to;
    return found?.call;
  }
}
