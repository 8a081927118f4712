/** A session's open dialogs. They last only as long as the agent that waits for the answers, so none is stored. */

import type { Answer, Dialog, Question } from "../../../protocol/dialogs.ts";
import { PierError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Actor } from "../../../protocol/people.ts";
import { encodeText, firstBytes } from "../../../protocol/text.ts";
import type { Cancel, Clock } from "../../common/clock.ts";
import { newId } from "../../common/ids.ts";
import type { SessionEvent } from "../../common/session-events.ts";
import type { EventStream } from "../events/event-stream.ts";

export const CANCELLED: Answer = { cancelled: true };

/** How many answers are remembered, so that somebody who answers too late can be told who answered first. */
const REMEMBERED = 50;

/** A longer timeout would overflow a timer, so it is treated as no timeout. */
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

interface Open {
  dialog: Dialog;
  question: Question;
  /** The whole text that the dialog's `full` refers to, if the text is too long for a snapshot. */
  whole: Uint8Array | undefined;
  cancelTimeout: Cancel | undefined;
  settle(outcome: Answer | "timeout"): void;
}

/** The answer that was accepted for a dialog. The agent receives it only when `deliver` is called. */
export interface Claim {
  dialog: Dialog;
  deliver(): void;
}

export class Dialogs {
  /** True while a run or an agent is being stopped, since pi cannot stop while it waits for an answer. */
  private refusing = false;
  private readonly open = new Map<string, Open>();
  private readonly answeredBy = new Map<string, Actor>();

  constructor(
    private readonly clock: Clock,
    private readonly events: EventStream,
    private readonly changed: () => void,
  ) {}

  get waiting(): boolean {
    return this.open.size > 0;
  }

  get shown(): Dialog[] {
    return [...this.open.values()].slice(0, LIMITS.dialogs).map(({ dialog }) => dialog);
  }

  get asked(): SessionEvent[] {
    return [...this.open].map(([id, { question }]) => toSessionEvent(id, question));
  }

  /** @param signal Aborting it withdraws the question. */
  ask(question: Question, signal: AbortSignal, id = newId()): Promise<Answer | "timeout"> {
    const { timeoutMs = 0 } = question;
    if (this.refusing || signal.aborted) return Promise.resolve(CANCELLED);

    const timed = timeoutMs > 0 && timeoutMs <= LONGEST_TIMEOUT_MS;
    const { dialog, whole } = toDialog(id, question, timed ? this.clock.now() + Math.ceil(timeoutMs) : null);
    return new Promise((resolve) => {
      const settle: Open["settle"] = (outcome) => {
        cancelTimeout?.();
        signal.removeEventListener("abort", cancel);
        if (this.open.delete(id)) this.changed();
        resolve(outcome);
      };
      const cancel = (): void => settle(CANCELLED);
      const cancelTimeout = timed ? this.clock.after(timeoutMs, () => settle("timeout")) : undefined;
      signal.addEventListener("abort", cancel);
      this.open.set(id, { dialog, question, whole, cancelTimeout, settle });
      this.events.emit(toSessionEvent(id, question));
      this.changed();
    });
  }

  /** Accepts the first valid answer to a dialog. It is synchronous, so two answers can never both be accepted. */
  claim(id: string, answer: Answer, by: Actor): Claim {
    const first = this.answeredBy.get(id);
    if (first) throw new PierError("already_answered", `${first.name} has already answered that.`);
    const open = this.open.get(id);
    if (!open) throw new PierError("not_found", "That dialog is no longer open. It timed out, or its run ended.");

    const heard = interpret(open, answer);
    open.cancelTimeout?.();
    this.answeredBy.set(id, by);
    for (const oldest of [...this.answeredBy.keys()].slice(0, -REMEMBERED)) this.answeredBy.delete(oldest);
    return { dialog: open.dialog, deliver: () => open.settle(heard) };
  }

  /** For a dialog that somebody else decides. Throws if the answer does not fit, and claims nothing. */
  check(id: string, answer: Answer): Answer {
    const open = this.open.get(id);
    return open ? interpret(open, answer) : answer;
  }

  /** Claims every unanswered approval, with the answer "allow". */
  claimApprovals(by: Actor): Claim[] {
    const waiting = [...this.open].filter(
      ([id, { question }]) => question.kind === "approval" && !this.answeredBy.has(id),
    );
    return waiting.map(([id]) => this.claim(id, { decision: "allow" }, by));
  }

  /** Allows the waiting tool calls that no longer need approval. */
  release(needsApproval: (tool: string) => boolean): void {
    for (const [id, { question, settle }] of this.open) {
      const unclaimed = question.kind === "approval" && !this.answeredBy.has(id);
      if (unclaimed && !needsApproval(question.title)) settle({ decision: "allow" });
    }
  }

  /** Cancels every open dialog. New dialogs are also cancelled, until `reopen` is called. */
  shut(): void {
    this.refusing = true;
    for (const { settle } of this.open.values()) settle(CANCELLED);
  }

  reopen(): void {
    this.refusing = false;
  }

  chunk(id: string, offset: number): Uint8Array | undefined {
    return this.open.get(id)?.whole?.subarray(offset, offset + LIMITS.chunkBytes);
  }
}

function toSessionEvent(dialog: string, question: Question): SessionEvent {
  return { type: "asked", dialog, question };
}

function toDialog(id: string, question: Question, expiresAt: number | null): Pick<Open, "dialog" | "whole"> {
  const { kind, callId } = question;
  if ((question.options?.length ?? 0) > LIMITS.dialogOptions) {
    throw new PierError("too_large", `A dialog can have ${LIMITS.dialogOptions} options.`);
  }
  const options = question.options?.map((option) => firstBytes(option, LIMITS.previewBytes));
  const title = firstBytes(question.title, LIMITS.dialogBytes);
  // An extension may put the subject of its question in the title, so the rest of a long title moves to the text.
  const spills = title.length < question.title.length && kind !== "editor";
  const all = spills ? `${question.title.slice(title.length)}\n${question.text}` : question.text;

  const text = firstBytes(all, LIMITS.dialogBytes);
  const whole = text.length < all.length ? encodeText(all) : undefined;
  const full = whole && { id, bytes: whole.length };
  return { dialog: { id, kind, title, text, full, options, callId, expiresAt }, whole };
}

/** Returns the answer in the form that the agent expects. Throws if the answer does not fit the question. */
function interpret({ dialog, question }: Open, answer: Answer): Answer {
  if (answer.cancelled) return CANCELLED;
  const { kind, options } = dialog;
  const field = kind === "approval" ? "decision" : kind === "confirm" ? "confirmed" : "value";
  if (answer[field] === undefined) {
    throw new PierError("invalid_request", `This is a dialog of kind ${kind}. Answer it with ${field} or cancelled.`);
  }
  const value = answer.value ?? "";
  if (!options || question.options?.includes(value)) return answer;

  const chosen = question.options?.[options.indexOf(value)];
  if (chosen === undefined) throw new PierError("invalid_request", "The value must be one of the dialog's options.");
  return { value: chosen };
}
