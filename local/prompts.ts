/** Rules about prompts that the server shares with the extension in pi's terminal. */

import type { Actor } from "../protocol/people.ts";

/** If the prompt starts with a slash, returns the command name that follows it, parsed as pi parses it. */
export function commandIn(text: string): string | undefined {
  return /^\/([^ ]*)/.exec(text)?.[1];
}

/** Whether somebody may drive a held session. `drivers` has the ids of the links and accounts that its holder has allowed. */
export function isAllowed({ drivers }: { drivers: readonly string[] }, { role, link, user }: Actor): boolean {
  return role === "owner" || drivers.some((driver) => driver === link || driver === user);
}
