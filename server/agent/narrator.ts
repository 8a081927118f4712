/** Turns pi's events into what viewers see while the agent works. */

import type { AssistantMessageEvent } from "@earendil-works/pi-ai";
import type { AgentSessionEvent } from "@earendil-works/pi-coding-agent";
import type { BlockHeading } from "../../protocol/live.ts";
import type { AgentHost } from "../session/agent.ts";
import { newId } from "../session/environment.ts";
import { label } from "./blocks.ts";
import { type Message, shortError } from "./items.ts";
import type { Journal } from "./journal.ts";
import type { ToolCalls } from "./tool-calls.ts";
import { count } from "./usage.ts";

export class Narrator {
  /** The live id of the reply that is streaming. */
  private reply = "";

  constructor(
    private readonly journal: Journal,
    private readonly calls: ToolCalls,
    private readonly host: AgentHost,
  ) {}

  /** pi calls this just before it appends the entry of a message that has ended. */
  hear(event: AgentSessionEvent): void {
    switch (event.type) {
      case "message_start":
        if (event.message.role === "assistant") this.startReply();
        break;
      case "message_update":
        this.growReply(event.assistantMessageEvent);
        break;
      case "message_end":
        this.endMessage(event.message);
        break;
      // A call that one tool makes to another has no entry. It shows through its parent's output.
      case "tool_execution_start":
        if (!event.parentToolCallId) this.calls.started(event.toolCallId);
        break;
      case "tool_execution_update":
        if (!event.parentToolCallId) this.calls.printed(event.toolCallId, event.partialResult);
        break;
      case "auto_retry_start":
      case "summarization_retry_scheduled": {
        const retry = {
          attempt: count(event.attempt),
          maxAttempts: count(event.maxAttempts),
          at: Date.now() + count(event.delayMs),
          error: shortError(event.errorMessage),
        };
        this.host.showActivity({ phase: "retrying", retry });
        break;
      }
      case "compaction_start":
      case "summarization_retry_attempt_start":
        this.host.showActivity({ phase: "compacting" });
        break;
      case "turn_start":
      case "auto_retry_end":
      case "compaction_end":
        this.host.showActivity(null);
        break;
      case "agent_end":
        this.calls.runEnded();
        break;
    }
  }

  private startReply(): void {
    this.reply = newId();
    this.host.show({ type: "replyStarted", id: this.reply });
  }

  /** Text comes from the deltas alone: the partial message on an event can be many deltas ahead. */
  private growReply(event: AssistantMessageEvent): void {
    const heading = headingOf(event);
    if (!heading || !("contentIndex" in event)) return;
    const text = "delta" in event ? event.delta : "";
    this.host.show({ type: "replyGrew", id: this.reply, block: event.contentIndex, heading, text });
  }

  private endMessage(message: Message): void {
    if (message.role === "toolResult") this.calls.appended(message);
    if (message.role !== "assistant") return;
    this.journal.cameFrom(message, { replaces: this.reply });
    this.calls.requested(message);
  }
}

function headingOf(event: AssistantMessageEvent): BlockHeading | undefined {
  switch (event.type) {
    case "text_start":
    case "text_delta":
      return { type: "text" };
    case "thinking_start":
    case "thinking_delta":
      return { type: "thinking" };
    case "toolcall_start":
    case "toolcall_delta": {
      const part = event.partial.content[event.contentIndex];
      const call = part?.type === "toolCall" ? part : undefined;
      return { type: "toolCall", callId: label(call?.id), name: label(call?.name) };
    }
    default:
      return undefined;
  }
}
