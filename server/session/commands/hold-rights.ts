/** Driving a held session runs commands on the holder's machine, so a guest needs the holder's consent as well. */

import { isAllowed } from "../../../local/prompts.ts";
import { PierError } from "../../../protocol/errors.ts";
import type { Actor } from "../../../protocol/people.ts";
import type { StoredHold } from "../../common/state.ts";

export function assertMayDrive(hold: StoredHold | undefined, by: Actor): void {
  if (!hold || isAllowed(hold, by)) return;
  const reason = `pi's terminal on ${hold.machine} holds the session, so you only view it.`;
  throw new PierError("forbidden", `${reason} ${hold.by.name} can let you drive, with /pier allow.`);
}
