/** The entries that Pier adds to pi's sessions, whether the server writes them or the extension in pi's terminal. */

import type { Answer, Dialog } from "../protocol/dialogs.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Actor } from "../protocol/people.ts";
import { firstBytes } from "../protocol/text.ts";

/** The `customType` of the entries that hold Pier's notices. pi does not send such entries to the model. */
export const NOTICE = "pier.notice";

/** pi resumes a file from its last entry. An entry of this `customType` exists only to make pi resume from its parent. */
export const LEAF_MARKER = "pier.leaf";

/**
 * An entry of this `customType` says that a terminal has used a queued prompt up. If the prompt became a user message,
 * that message is the entry's child. So pi's file alone shows who sent the prompt, and that it must not run again.
 */
export const PROMPT_MARKER = "pier.prompt";

/** An entry of this `customType` records `/pier off`. The server reads nothing that follows it in pi's file. */
export const OFF_MARKER = "pier.off";

/** An entry of this `customType` records the approvals setting, for a pi that starts while the server is away. */
export const APPROVALS_MARKER = "pier.approvals";

export interface PromptMarker {
  id: string;
  by: Actor;
}

export interface Notice {
  type: "notice";
  code: string;
  text: string;
  by?: Actor;
}

type Asked = Pick<Dialog, "kind" | "title">;

export function notRerunNotice(prompt: string, reason: string): Notice {
  return { type: "notice", code: "not_rerun", text: `${reason}, so it was not run again:\n\n${prompt}` };
}

export function abortNotice(by: Actor): Notice {
  return { type: "notice", code: "aborted", text: `${by.name} stopped the run.`, by };
}

export function answerNotice(dialog: Asked, answer: Answer, by: Actor): Notice {
  const [code, deed] = dialog.kind === "approval" ? verdict(dialog.title, answer) : reply(dialog, answer);
  return { type: "notice", code, text: `${by.name} ${deed}`, by };
}

function verdict(tool: string, { cancelled, decision, reason }: Answer): [code: string, deed: string] {
  if (cancelled || decision === "deny") return ["denied", reason ? `denied ${tool}: ${reason}` : `denied ${tool}.`];
  return ["allowed", decision === "always" ? `allowed ${tool} for this session.` : `allowed ${tool}.`];
}

/** Text that a person typed is left out of the notice, since it may be a secret. */
function reply({ kind, title }: Asked, { cancelled, confirmed, value = "" }: Answer): [code: string, deed: string] {
  if (cancelled) return ["answered", `dismissed ${quoted(title)}.`];
  if (kind === "confirm") return ["answered", `answered ${confirmed ? "yes" : "no"} to ${quoted(title)}.`];
  if (kind === "select") return ["answered", `chose ${quoted(value)} for ${quoted(title)}.`];
  return ["answered", `answered ${quoted(title)}.`];
}

export function quoted(text: string): string {
  return `“${firstBytes(text, LIMITS.previewBytes).replace(/\s+/g, " ").trim()}”`;
}
