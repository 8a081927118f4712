/**
 * The gate at which a tool call waits for approval. It is an extension, since only extensions see the calls that one
 * tool makes to another.
 */

import type {
  AgentSession,
  ExtensionAPI,
  InlineExtension,
  ToolCallEvent,
  ToolCallEventResult,
} from "@earendil-works/pi-coding-agent";
import { isReadOnly, verdictOf } from "../../../local/approvals.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { misconfigured } from "../../common/errors.ts";
import { inlinePath } from "../patches/inline-path.ts";
import type { Host } from "../port/host.ts";
import { label } from "../transcript/blocks.ts";
import { toJson } from "../transcript/json.ts";

const NAME = "pier-approvals";

/** Load this extension last, so that a person approves the input after the other extensions have changed it. */
export function approvalGate(host: Host): InlineExtension {
  const factory = (pi: ExtensionAPI): void => {
    pi.on("tool_call", (call, { signal }) =>
      vet(pi, host, call, signal).catch((error: unknown) => {
        return { block: true, reason: `The call did not run. ${messageOf(error)}` };
      }),
    );
  };
  return { name: NAME, factory, hidden: true };
}

/** Resolves with undefined to let the call run. */
async function vet(
  pi: ExtensionAPI,
  host: Host,
  { toolName, toolCallId, input }: ToolCallEvent,
  signal: AbortSignal | undefined,
): Promise<ToolCallEventResult | undefined> {
  // Check first, since `write` would silently recreate a missing directory, empty. Any new policy also arrives before
  // the server's answer, so the policy is up to date below.
  await host.checkDirectory();
  const title = label(toolName);
  if (!host.needsApproval(title)) return undefined;
  if (isReadOnly(pi.getAllTools().find((tool) => tool.name === toolName))) return undefined;

  const question = { kind: "approval", title, text: toJson(input), callId: label(toolCallId) } as const;
  const answer = await host.ask(question, signal);
  // Check again, since the wait for a person can be long. Calls that were approved earlier have been waiting too.
  await host.checkDirectory();
  return verdictOf(answer);
}

/** If an extension fails to load, pi only records the error. Without the gate, every tool would run unapproved. */
export function assertGated({ resourceLoader }: Pick<AgentSession, "resourceLoader">): void {
  const { extensions, errors } = resourceLoader.getExtensions();
  const path = inlinePath(NAME);
  if (extensions.some((extension) => extension.path === path && extension.handlers.has("tool_call"))) return;
  const cause = errors.find((error) => error.path === path)?.error ?? "it was left out";
  throw misconfigured(`The approval gate did not load (${cause}), so this session will not run.`);
}
