/**
 * Sends a prompt, and learns at once what pi has done with it.
 *
 * pi's `prompt` resolves only when the whole run is over. pi reports whether an extension handled the prompt, or
 * whether the prompt waits behind a run, only to `preflightResult`. That hook is meant for pi's own RPC mode.
 */

import type { AgentSession, PromptOptions } from "@earendil-works/pi-coding-agent";
import type { Disposition } from "../../common/port/from-agent.ts";

/** Resolves when pi is done with the prompt. `accepted` is called before any run begins. */
export function promptWithPreflight(
  session: AgentSession,
  text: string,
  { signal, accepted, ...options }: PromptOptions & { signal: AbortSignal; accepted(disposition: Disposition): void },
): Promise<void> {
  return session.prompt(text, {
    ...options,
    preflightResult: (disposition) => {
      accepted(disposition);
      // pi forgets an abort that comes before this point.
      if (signal.aborted) void session.abort();
    },
  });
}
