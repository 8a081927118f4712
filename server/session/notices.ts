/** The wording of the notices that record in the transcript who decided what. */

import { quoted } from "../../local/pier-entries.ts";
import type { Dialog } from "../../protocol/dialogs.ts";
import { messageOf } from "../../protocol/errors.ts";
import type { Actor } from "../../protocol/people.ts";
import type { PierEntry } from "../common/entries.ts";

export function capNotice({ message }: Error): PierEntry {
  return { type: "notice", code: "spending_cap", text: message };
}

export function timeoutNotice({ title }: Pick<Dialog, "title">): PierEntry {
  return { type: "notice", code: "timed_out", text: `Nobody answered ${quoted(title)} in time.` };
}

export function approvalsOffNotice({ title }: Dialog, by: Actor): PierEntry {
  return { type: "notice", code: "allowed", text: `${by.name} allowed ${title}, by turning approvals off.`, by };
}

export function agentFailedNotice(reason: unknown): PierEntry {
  return { type: "notice", code: "agent_failed", text: messageOf(reason) };
}
