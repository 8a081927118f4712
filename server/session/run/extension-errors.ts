/** Asks a person before a prompt runs without an extension that failed to load, since that may have been a guard. */

import type { Prompt } from "../../common/state.ts";
import type { LiveState } from "../live/live-state.ts";
import type { AgentHandle } from "./agent-handle.ts";

/** One agreement lasts for as long as the agent is loaded. */
export function needsAgreement(prompt: Prompt, live: LiveState, handle: AgentHandle): boolean {
  const failed = live.startup.extensionErrors.length > 0;
  return failed && prompt.askIfExtensionsFail === true && !handle.extensionErrorsAccepted;
}

export async function askAgreement(live: LiveState, handle: AgentHandle, stop: AbortSignal): Promise<boolean> {
  const errors = live.startup.extensionErrors;
  const failed = errors.length === 1 ? "An extension" : `${errors.length} extensions`;
  const title = `${failed} did not load. Send the prompt without ${errors.length === 1 ? "it" : "them"}?`;
  const text = errors.map(({ path, error }) => `${path}: ${error}`).join("\n\n");
  const answer = await live.dialogs.ask({ kind: "confirm", title, text }, stop);
  handle.extensionErrorsAccepted = answer !== "timeout" && answer.confirmed === true;
  return handle.extensionErrorsAccepted;
}
