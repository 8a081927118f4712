/** The wording of the notices that record in the transcript who decided what. */

import type { Answer, Dialog } from "../../protocol/dialogs.ts";
import { messageOf } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Actor } from "../../protocol/people.ts";
import { firstBytes } from "../../protocol/text.ts";
import type { PierEntry } from "../common/entries.ts";

export function abortNotice(by: Actor): PierEntry {
  return { type: "notice", code: "aborted", text: `${by.name} stopped the run.`, by };
}

export function capNotice({ message }: Error): PierEntry {
  return { type: "notice", code: "spending_cap", text: message };
}

export function timeoutNotice({ title }: Pick<Dialog, "title">): PierEntry {
  return { type: "notice", code: "timed_out", text: `Nobody answered ${quoted(title)} in time.` };
}

export function answerNotice(dialog: Dialog, answer: Answer, by: Actor): PierEntry {
  const [code, deed] = dialog.kind === "approval" ? verdict(dialog.title, answer) : reply(dialog, answer);
  return { type: "notice", code, text: `${by.name} ${deed}`, by };
}

export function approvalsOffNotice({ title }: Dialog, by: Actor): PierEntry {
  return { type: "notice", code: "allowed", text: `${by.name} allowed ${title}, by turning approvals off.`, by };
}

function verdict(tool: string, { cancelled, decision, reason }: Answer): [code: string, deed: string] {
  if (cancelled || decision === "deny") return ["denied", reason ? `denied ${tool}: ${reason}` : `denied ${tool}.`];
  return ["allowed", decision === "always" ? `allowed ${tool} for this session.` : `allowed ${tool}.`];
}

/** Text that a person typed is left out of the notice, since it may be a secret. */
function reply({ kind, title }: Dialog, { cancelled, confirmed, value = "" }: Answer): [code: string, deed: string] {
  if (cancelled) return ["answered", `dismissed ${quoted(title)}.`];
  if (kind === "confirm") return ["answered", `answered ${confirmed ? "yes" : "no"} to ${quoted(title)}.`];
  if (kind === "select") return ["answered", `chose ${quoted(value)} for ${quoted(title)}.`];
  return ["answered", `answered ${quoted(title)}.`];
}

function quoted(text: string): string {
  return `“${firstBytes(text, LIMITS.previewBytes).replace(/\s+/g, " ").trim()}”`;
}

export function agentFailedNotice(reason: unknown): PierEntry {
  return { type: "notice", code: "agent_failed", text: messageOf(reason) };
}
