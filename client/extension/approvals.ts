/** Makes tool calls wait for a person, if the session asks for approvals. It needs no server to do so. */

import type { ToolCallEvent, ToolCallEventResult } from "@earendil-works/pi-coding-agent";
import { isReadOnly, verdictOf } from "../../local/approvals.ts";
import { APPROVALS_MARKER, answerNotice } from "../../local/pier-entries.ts";
import type { Result } from "../../protocol/commands.ts";
import type { Answer } from "../../protocol/dialogs.ts";
import type { Actor } from "../../protocol/people.ts";
import { oneLine } from "../cli/terminal.ts";
import type { Dialogs } from "./dialogs.ts";
import { appendNotice, type Pi } from "./pi.ts";

/** pi shows the whole call above the dialog. */
const SHOWN_LENGTH = 300;

export type Policy = Pick<Result<"pollHold">, "approvals" | "allowedTools">;

export class Approvals {
  /** The tools that people have allowed for good, and that the server has not been told of. */
  unreported: string[] = [];
  private policy: Policy;
  private readonly waiting = new Map<AbortController, string>();

  /** @param holder The person at the terminal. */
  constructor(
    private readonly pi: Pi,
    private readonly dialogs: Dialogs,
    private readonly holder: Actor,
  ) {
    const recorded = pi.context.sessionManager
      .getEntries()
      .findLast((entry) => entry.type === "custom" && entry.customType === APPROVALS_MARKER);
    const asks = recorded?.type === "custom" && recorded.data === "ask";
    this.policy = { approvals: asks ? "ask" : "off", allowedTools: [] };
  }

  setMode(approvals: Policy["approvals"]): void {
    this.follow({ ...this.policy, approvals });
  }

  /** Lets the waiting calls that no longer need approval run. */
  follow(policy: Policy): void {
    if (policy.approvals !== this.policy.approvals) this.pi.api.appendEntry(APPROVALS_MARKER, policy.approvals);
    this.policy = policy;
    for (const [allowed, tool] of this.waiting) if (!this.isNeeded(tool)) allowed.abort();
  }

  /** Called when the server has stored the first `count` of `unreported`. */
  reported(count: number): void {
    this.policy = { ...this.policy, allowedTools: [...this.policy.allowedTools, ...this.unreported.splice(0, count)] };
  }

  async vet({ toolName, toolCallId, input }: ToolCallEvent): Promise<ToolCallEventResult | undefined> {
    const { api, context } = this.pi;
    if (!this.isNeeded(toolName) || isReadOnly(api.getAllTools().find(({ name }) => name === toolName))) return;

    const allowed = new AbortController();
    const stopped = context.signal;
    const question = { kind: "approval", title: toolName, text: JSON.stringify(input), callId: toolCallId } as const;
    this.waiting.set(allowed, toolName);
    const { answer, by } = await this.dialogs
      .ask(question, (closed) =>
        this.askHere(question, AbortSignal.any([closed, allowed.signal, ...(stopped ? [stopped] : [])])),
      )
      .finally(() => this.waiting.delete(allowed));
    if (!by && allowed.signal.aborted) return undefined;

    if (!by && !stopped?.aborted) appendNotice(this.pi, answerNotice(question, answer, this.holder));
    if (answer.decision === "always" && !answer.cancelled) this.unreported.push(toolName);
    return verdictOf(answer.cancelled ? {} : answer);
  }

  private isNeeded(tool: string): boolean {
    const { approvals, allowedTools } = this.policy;
    return approvals === "ask" && !allowedTools.includes(tool) && !this.unreported.includes(tool);
  }

  private async askHere({ title, text }: { title: string; text: string }, signal: AbortSignal): Promise<Answer> {
    const tool = oneLine(title);
    const choices = new Map<string | undefined, Answer["decision"]>([
      ["Allow", "allow"],
      [`Always allow ${tool}`, "always"],
      ["Deny", "deny"],
    ]);
    const heading = `Allow ${tool}?\n${oneLine(text.slice(0, SHOWN_LENGTH))}${text.length > SHOWN_LENGTH ? "…" : ""}`;
    const decision = choices.get(await this.dialogs.local.select(heading, [...choices.keys()].map(String), { signal }));
    return decision ? { decision } : { cancelled: true };
  }
}
