/**
 * Says what to do when another pi, such as a subagent's, does not know the `OPENAI_COMPATIBLE_*` model.
 *
 * Pier cannot tell that pi about the model, since whatever a child process can read, the agent's shell can read too.
 */

import type { ExtensionAPI, InlineExtension } from "@earendil-works/pi-coding-agent";
import { NOTICE } from "../../../local/pier-entries.ts";
import { COMPATIBLE } from "../setup/openai-compatible.ts";
import { noticeData } from "../transcript/entries.ts";

/** How pi's command begins its refusal of `--model` and of `--provider`. */
const REFUSAL = new RegExp(`Model "${COMPATIBLE}/\\S{1,200}" not found|Unknown provider "${COMPATIBLE}"`);

const ADVICE =
  "Another pi that this session started does not know the OPENAI_COMPATIBLE_* model, since Pier keeps its key from " +
  "the agent's processes. Describe the endpoint in pi's models.json, reload, and choose that model for this session.";

export const childPiAdvice: InlineExtension = { name: "pier-child-pi", factory: adviseOnce, hidden: true };

function adviseOnce(pi: ExtensionAPI): void {
  let advised = false;
  pi.on("agent_end", ({ messages }) => {
    const reports = messages.flatMap((message) =>
      message.role === "toolResult" || message.role === "custom" ? textsOf(message.content) : [],
    );
    if (advised || !reports.some((text) => REFUSAL.test(text))) return;
    advised = true;
    pi.appendEntry(NOTICE, noticeData({ type: "notice", code: "child_pi_model", text: ADVICE }));
  });
}

function textsOf(content: string | { type: string; text?: string }[]): string[] {
  return typeof content === "string" ? [content] : content.map(({ text = "" }) => text);
}
