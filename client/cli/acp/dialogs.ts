/** Puts a session's approvals and other dialogs to the editor. Browsers show them too, and the first answer wins. */

import type { ElicitationPropertySchema, PermissionOption, ToolCallUpdate } from "@agentclientprotocol/sdk";
import { messageOf } from "../../../protocol/errors.ts";
import { type Answer, type Dialog, PierError, type Session } from "../../index.ts";
import { describeCall, parseFields } from "./call-description.ts";
import { diffOfWrite } from "./diffs.ts";
import type { Editor } from "./editor.ts";
import type { ToolCalls } from "./tool-calls.ts";
import type { Turns } from "./turns.ts";

const DECISIONS = [
  { optionId: "allow", name: "Allow", kind: "allow_once" },
  { optionId: "always", name: "Allow for this session", kind: "allow_always" },
  { optionId: "deny", name: "Deny", kind: "reject_once" },
] as const satisfies PermissionOption[];

const YES_OR_NO: PermissionOption[] = [
  { optionId: "yes", name: "Yes", kind: "allow_once" },
  { optionId: "no", name: "No", kind: "reject_once" },
];

export class Dialogs {
  /** The open dialogs that have been put to the editor, each with the means to withdraw the question. */
  private readonly asked = new Map<string, AbortController>();

  constructor(
    private readonly session: Session,
    private readonly editor: Editor,
    private readonly calls: ToolCalls,
    private readonly turns: Turns,
  ) {}

  /** Asks the dialogs that are new, and withdraws those that have closed. */
  show(dialogs: readonly Dialog[]): void {
    for (const [id, question] of this.asked) {
      if (dialogs.some((dialog) => dialog.id === id)) continue;
      question.abort();
      this.asked.delete(id);
    }
    for (const dialog of dialogs) {
      if (this.asked.has(dialog.id)) continue;
      const question = new AbortController();
      this.asked.set(dialog.id, question);
      void this.relay(dialog, question.signal);
    }
  }

  withdrawAll(): void {
    this.show([]);
  }

  private async relay(dialog: Dialog, signal: AbortSignal): Promise<void> {
    try {
      const answer = await this.ask({ ...dialog, text: await this.session.fullText(dialog) }, signal);
      // A question that was dismissed in somebody else's run stays open for them.
      if (answer || this.turns.leading) await this.session.answer(dialog.id, answer ?? { cancelled: true });
    } catch (error) {
      const closed = error instanceof PierError && (error.code === "already_answered" || error.code === "not_found");
      if (closed || signal.aborted) return;
      this.editor.tell("warning", `Answer "${dialog.title}" in the browser, or with pier attach. ${messageOf(error)}`);
    }
  }

  /** Resolves with undefined if the person dismissed the question. */
  private async ask(dialog: Dialog, signal: AbortSignal): Promise<Answer | undefined> {
    if (dialog.kind === "approval") return this.askApproval(dialog, signal);
    if (this.editor.hasForms) return this.askWithForm(dialog, signal);
    if (dialog.kind === "confirm") {
      const chosen = await this.choose(asCall(dialog), YES_OR_NO, signal);
      return chosen === undefined ? undefined : { confirmed: chosen === "yes" };
    }
    if (dialog.kind !== "select") throw new Error("This editor cannot ask for text.");

    const values = dialog.options ?? [];
    const options = values.map((name, index): PermissionOption => ({ optionId: `${index}`, name, kind: "allow_once" }));
    options.push({ optionId: "cancel", name: "Cancel", kind: "reject_once" });
    const chosen = await this.choose(asCall(dialog), options, signal);
    if (chosen === undefined) return undefined;
    return chosen === "cancel" ? { cancelled: true } : { value: values[Number(chosen)] };
  }

  /** Describes the call from the dialog, since an extension may have changed the arguments that the model gave. */
  private async askApproval({ id, callId, title, text }: Dialog, signal: AbortSignal): Promise<Answer | undefined> {
    const description = describeCall(title, text, this.session.view.cwd);
    const path = description.locations?.[0]?.path;
    const { content } = parseFields(text);
    if (title === "write" && path !== undefined && typeof content === "string") {
      const diff = await diffOfWrite(this.session, path, content);
      if (diff) description.content = [diff];
    }
    const known = callId === undefined ? undefined : this.calls.idOf(callId);
    const call = { toolCallId: known ?? id, ...description };
    const options = [...DECISIONS];
    const chosen = await (known ? this.editor.choose(call, options, signal) : this.choose(call, options, signal));
    const decision = DECISIONS.find(({ optionId }) => optionId === chosen)?.optionId;
    return decision && { decision };
  }

  private async askWithForm(dialog: Dialog, signal: AbortSignal): Promise<Answer | undefined> {
    const message = dialog.kind === "confirm" ? `${dialog.title}\n\n${dialog.text}`.trim() : dialog.title;
    const value = await this.editor.ask(message, fieldFor(dialog), signal);
    if (value === undefined) return undefined;
    return dialog.kind === "confirm" ? { confirmed: value === true } : { value: String(value) };
  }

  /** A permission request must be about a tool call, so a question that has no call is shown as one while it is open. */
  private async choose(
    call: ToolCallUpdate & { title: string },
    options: PermissionOption[],
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const { toolCallId, title } = call;
    this.editor.update({ sessionUpdate: "tool_call", toolCallId, title, status: "pending" });
    try {
      return await this.editor.choose(call, options, signal);
    } finally {
      this.editor.update({ sessionUpdate: "tool_call_update", toolCallId, status: "completed" });
    }
  }
}

function asCall({ id, title, text }: Dialog): ToolCallUpdate & { title: string } {
  return { toolCallId: id, title, content: text ? [{ type: "content", content: { type: "text", text } }] : [] };
}

function fieldFor({ kind, text, options }: Dialog): ElicitationPropertySchema {
  if (kind === "confirm") return { type: "boolean", title: "Yes" };
  if (kind === "select") return { type: "string", title: "Answer", enum: options };
  if (kind === "editor") return { type: "string", title: "Text", default: text };
  return { type: "string", title: "Answer", description: text };
}
