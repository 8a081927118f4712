/** The gate at which a tool call waits for a person. It is an extension, since only those see a tool's nested calls. */

import type { AgentSession, ExtensionAPI, InlineExtension, ToolInfo } from "@earendil-works/pi-coding-agent";
import { misconfigured } from "../options.ts";
import type { AgentHost } from "../session/agent.ts";
import { label } from "./blocks.ts";
import { toJson } from "./json.ts";

const NAME = "pier-approvals";

/** Known by their source as well as their name, since an extension can put a tool of its own in the place of one. */
const READ_ONLY_BUILT_INS = ["read", "grep", "find", "ls", "tool_search"];

/** Load it last, so that what is approved is the input as the other extensions have left it. */
export function approvalGate(host: AgentHost): InlineExtension {
  const factory = (pi: ExtensionAPI): void => {
    pi.on("tool_call", async ({ toolName, toolCallId, input }, { signal }) => {
      const title = label(toolName);
      if (!host.needsApproval(title)) return undefined;
      if (isReadOnly(pi.getAllTools().find((tool) => tool.name === toolName))) return undefined;

      const question = { kind: "approval", title, text: toJson(input), callId: label(toolCallId), signal } as const;
      const { decision, reason } = await host.ask(question);
      if (decision === "allow" || decision === "always") return undefined;
      if (decision === undefined) return { block: true, reason: "The call was not approved, and did not run." };
      return { block: true, reason: `The user denied this call, and it did not run. ${reason ?? ""}`.trim() };
    });
  };
  return { name: NAME, factory, hidden: true };
}

/** pi only lists an extension that fails to load, and would then run every tool unasked. */
export function assertGated(session: AgentSession): void {
  const { extensions, errors } = session.resourceLoader.getExtensions();
  const path = `<inline:${NAME}>`;
  if (extensions.some((extension) => extension.path === path && extension.handlers.has("tool_call"))) return;
  const cause = errors.find((error) => error.path === path)?.error ?? "it was left out";
  throw misconfigured(`The approval gate did not load (${cause}), so this session will not run.`);
}

function isReadOnly(tool: ToolInfo | undefined): boolean {
  if (tool?.annotations?.readOnlyHint === true) return true;
  return tool?.sourceInfo.source === "builtin" && READ_ONLY_BUILT_INS.includes(tool.name);
}
