/** Which tool calls need approval, and what the model is told. The server's agents and pi's terminal share this. */

import type { Answer } from "../protocol/dialogs.ts";

/** These tools are matched by source as well as by name, since an extension can replace one with its own tool. */
const READ_ONLY_BUILT_INS = ["read", "grep", "find", "ls", "tool_search"];

/** The fields of pi's `ToolInfo` that matter here. */
interface Tool {
  name: string;
  annotations?: { readOnlyHint?: boolean | undefined } | undefined;
  sourceInfo: { source: string };
}

export function isReadOnly(tool: Tool | undefined): boolean {
  if (tool?.annotations?.readOnlyHint === true) return true;
  return tool?.sourceInfo.source === "builtin" && READ_ONLY_BUILT_INS.includes(tool.name);
}

/** What a `tool_call` handler returns for this answer. Undefined lets the call run. */
export function verdictOf({ decision, reason }: Answer): { block: true; reason: string } | undefined {
  if (decision === "allow" || decision === "always") return undefined;
  if (decision === undefined) return { block: true, reason: "The call was not approved, and did not run." };
  return { block: true, reason: `The user denied this call, and it did not run. ${reason ?? ""}`.trim() };
}
