/**
 * Says what to do when another pi, such as a subagent's, does not know the session's model.
 *
 * Pier cannot tell that pi about the model, since whatever a child process can read, the agent's shell can read too.
 */

import type { ExtensionAPI, InlineExtension } from "@earendil-works/pi-coding-agent";
import { NOTICE } from "../../../local/pier-entries.ts";
import { COMPATIBLE } from "../setup/openai-compatible.ts";
import type { AgentOptions } from "../setup/options.ts";
import { noticeData } from "../transcript/entries.ts";

interface Advice {
  /** How pi's command refuses. */
  refusal: RegExp;
  text: string;
}

const FOR_THE_ENDPOINT: Advice = {
  refusal: new RegExp(`Model "${COMPATIBLE}/\\S{1,200}" not found|Unknown provider "${COMPATIBLE}"`),
  text:
    "Another pi that this session started does not know the OPENAI_COMPATIBLE_* model, since Pier keeps its key from " +
    "the agent's processes. Describe the endpoint in pi's models.json, reload, and choose that model for this session.",
};

const IN_A_SANDBOX: Advice = {
  refusal: /Model "\S{1,200}" not found|Unknown provider "|No API key found|No models available/,
  text:
    "Another pi that this session started has no model, since a sandbox holds no provider's key. " +
    "Only the session's own agent, and its extensions, can call models.",
};

export function childPiAdvice({ sandboxed, endpoint }: AgentOptions): InlineExtension[] {
  const advice = sandboxed ? IN_A_SANDBOX : endpoint && FOR_THE_ENDPOINT;
  return advice ? [{ name: "pier-child-pi", factory: (pi) => adviseOnce(pi, advice), hidden: true }] : [];
}

function adviseOnce(pi: ExtensionAPI, { refusal, text }: Advice): void {
  let advised = false;
  pi.on("agent_end", ({ messages }) => {
    const reports = messages.flatMap((message) =>
      message.role === "toolResult" || message.role === "custom" ? textsOf(message.content) : [],
    );
    if (advised || !reports.some((report) => refusal.test(report))) return;
    advised = true;
    pi.appendEntry(NOTICE, noticeData({ type: "notice", code: "child_pi_model", text }));
  });
}

function textsOf(content: string | { type: string; text?: string }[]): string[] {
  return typeof content === "string" ? [content] : content.map(({ text = "" }) => text);
}
