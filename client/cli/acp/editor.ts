/** The editor, as one session sees it. Messages reach the editor in the order of the calls. */

import { randomUUID } from "node:crypto";
import type * as acp from "@agentclientprotocol/sdk";

export type Severity = "info" | "warning" | "error";

export class Editor {
  /** Resolves when every update so far has been written. */
  written: Promise<void> = Promise.resolve();

  constructor(
    private readonly client: acp.AgentContext,
    private readonly capabilities: acp.ClientCapabilities,
    private readonly sessionId: string,
  ) {}

  get hasForms(): boolean {
    return Boolean(this.capabilities.elicitation?.form);
  }

  get hasNotices(): boolean {
    return Boolean(this.capabilities.session?.notices);
  }

  update(update: acp.SessionUpdate): void {
    // A write fails only if the editor has gone, which ends the whole command.
    this.written = this.client.notify("session/update", { sessionId: this.sessionId, update }).catch(() => {});
  }

  /** Adds a paragraph to the conversation. The blank lines keep it apart in an editor that joins all messages. */
  say(text: string, messageId: string = randomUUID()): void {
    const content = { type: "text", text: `\n\n${text}\n\n` } as const;
    this.update({ sessionUpdate: "agent_message_chunk", messageId, content });
  }

  /** Shows something that is not part of the session's history. */
  tell(severity: Severity, text: string): void {
    if (text.trim() === "") return;
    if (this.hasNotices) this.update({ sessionUpdate: "notice", severity, title: text });
    else this.say(text);
  }

  /** Resolves with the id of the chosen option, or with undefined if the person chose none. */
  async choose(
    toolCall: acp.ToolCallUpdate,
    options: acp.PermissionOption[],
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const request: acp.RequestPermissionRequest = { sessionId: this.sessionId, toolCall, options };
    const response = await this.client.request("session/request_permission", request, until(signal));
    return response.outcome.outcome === "selected" ? response.outcome.optionId : undefined;
  }

  /** Shows a form with one field. Resolves with its value, or with undefined if the person dismissed the form. */
  async ask(message: string, field: acp.ElicitationPropertySchema, signal: AbortSignal): Promise<unknown> {
    const requestedSchema: acp.ElicitationSchema = {
      type: "object",
      properties: { answer: field },
      required: ["answer"],
    };
    const request: acp.CreateElicitationRequest = { mode: "form", sessionId: this.sessionId, message, requestedSchema };
    const response = await this.client.request("elicitation/create", request, until(signal));
    if (response.action !== "accept") return undefined;
    return (response as acp.ElicitationAcceptAction).content?.answer;
  }
}

function until(signal: AbortSignal): acp.SendRequestOptions {
  return { cancellationSignal: signal, stopWaitingOnCancel: true };
}
