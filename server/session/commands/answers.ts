/** The commands that answer the agent's open dialogs. */

import { answerNotice } from "../../../local/pier-entries.ts";
import type { Answer } from "../../../protocol/dialogs.ts";
import type { Actor } from "../../../protocol/people.ts";
import type { Approvals } from "../../../protocol/snapshot.ts";
import type { Receipt } from "../../common/state.ts";
import { approvalsOffNotice } from "../notices.ts";
import type { AdmittedCommand } from "./admission.ts";
import type { Parts } from "./parts.ts";

/** This skips admission, since the command that is currently admitted may be waiting for this answer. */
export async function answer(
  { stored, runner, live }: Parts,
  { dialog: id, given, by }: { dialog: string; given: Answer; by: Actor },
  receipt: Receipt | undefined,
): Promise<void> {
  const { dialog, deliver } = live.dialogs.claim(id, given, by);
  const always = dialog.kind === "approval" && given.decision === "always" && !given.cancelled;
  // A dialog is open only while an agent is loaded. If the write fails, the agent is abandoned and the dialog closes.
  await runner.handle?.append([answerNotice(dialog, given, by)], () => {
    const allowedTools = [...new Set([...stored.state.allowedTools, dialog.title])];
    return { receipt, state: always ? { allowedTools } : {} };
  });
  deliver();
}

/** Turning approvals off allows the tool calls that are waiting. Each gets a notice that says who turned them off. */
export async function setApprovals(admitted: AdmittedCommand, approvals: Approvals, by: Actor): Promise<void> {
  const change = { state: { approvals, allowedTools: [] }, receipt: admitted.receipt() };
  // A terminal that holds the session allows its own waiting calls, when it hears of the change.
  const claims = approvals === "off" && !admitted.state.hold ? admitted.parts.live.dialogs.claimApprovals(by) : [];
  if (claims.length === 0) return admitted.commit(() => change);

  const notices = claims.map(({ dialog }) => approvalsOffNotice(dialog, by));
  await admitted.append(notices, () => change);
  for (const { deliver } of claims) deliver();
}
