/** Turns pi's events into what viewers see while the agent works. */

import type { AssistantMessageEvent } from "@earendil-works/pi-ai";
import type { AgentSessionEvent } from "@earendil-works/pi-coding-agent";
import type { BlockHeading } from "../../../protocol/live.ts";
import { newId } from "../../common/ids.ts";
import { label } from "../transcript/blocks.ts";
import { type Message, shortError } from "../transcript/items.ts";
import { count } from "../transcript/usage.ts";
import type { AgentContext } from "./context.ts";
import type { ToolCalls } from "./tool-calls.ts";

/** Each token's heading is compared with the one before, which is quickest when they are the same object. */
const TEXT: BlockHeading = { type: "text" };
const THINKING: BlockHeading = { type: "thinking" };

export class LiveEvents {
  /** The id of the live item for the reply that is streaming. */
  private reply = "";

  constructor(
    private readonly context: AgentContext,
    private readonly calls: ToolCalls,
    private readonly failed: (error: unknown) => void,
  ) {}

  /** When a message ends, pi calls this just before it appends the entry. Throwing here could lose the message. */
  readonly onEvent = (event: AgentSessionEvent): void => {
    try {
      this.translate(event);
    } catch (error) {
      this.failed(error);
    }
  };

  private translate(event: AgentSessionEvent): void {
    const { send } = this.context.host;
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
      // A call that one tool makes to another has no entry. Viewers see it only in the calling tool's output.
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
        send({ type: "activity", activity: { phase: "retrying", retry } });
        break;
      }
      case "compaction_start":
      case "summarization_retry_attempt_start":
        send({ type: "activity", activity: { phase: "compacting" } });
        break;
      case "turn_start":
        send({ type: "activity", activity: null });
        send({ type: "awaitingModel", awaiting: true });
        break;
      case "auto_retry_end":
      case "compaction_end":
        send({ type: "activity", activity: null });
        break;
      case "agent_end":
        this.calls.runEnded();
        break;
    }
  }

  private startReply(): void {
    this.reply = newId();
    this.context.host.show({ type: "replyStarted", id: this.reply });
  }

  /** The text is built only from deltas, since the partial message on an event can be many deltas ahead. */
  private growReply(event: AssistantMessageEvent): void {
    const heading = headingOf(event);
    if (!heading || !("contentIndex" in event)) return;
    const text = "delta" in event ? event.delta : "";
    const grew = { type: "replyGrew", id: this.reply, block: event.contentIndex, heading, text } as const;
    this.context.host.send({ type: "progress", event: grew });
  }

  private endMessage(message: Message): void {
    if (message.role === "toolResult") this.calls.appended(message);
    if (message.role !== "assistant") return;
    this.context.host.send({ type: "awaitingModel", awaiting: false });
    this.context.pending.cameFrom(message, { replaces: this.reply });
    this.calls.requested(message);
  }
}

function headingOf(event: AssistantMessageEvent): BlockHeading | undefined {
  switch (event.type) {
    case "text_start":
    case "text_delta":
      return TEXT;
    case "thinking_start":
    case "thinking_delta":
      return THINKING;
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
