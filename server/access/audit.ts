/** Writes the audit log. It names sessions only by id, so that deleting one leaves none of its text here. */

import type { Actor } from "../../protocol/people.ts";
import { hash } from "../common/bytes.ts";
import type { Clock } from "../common/clock.ts";
import { newId } from "../common/ids.ts";
import type { Log } from "../common/log.ts";
import type { Store } from "../store/store.ts";

export interface Deed {
  type: string;
  /** Completes a sentence that starts with the person's name. */
  text: string;
  session?: string | undefined;
}

/**
 * Call this once the deed is done. A failure is only logged, since on a full disk a removal must still work.
 * @param command With a key, a command that is sent again is written down once.
 */
export async function audit(
  { store, clock, log }: { store: Store; clock: Clock; log: Log },
  { key, by }: { key?: string | undefined; by: Pick<Actor, "name" | "user"> },
  { type, text, session }: Deed,
): Promise<void> {
  const id = key === undefined ? newId() : hash(JSON.stringify([key, type, session]));
  const event = { id, time: clock.now(), type, by: by.name, user: by.user ?? null, text, session: session ?? null };
  await store.addAuditEvent(event).catch((err: unknown) => log.warn({ event, err }, "could not write the audit log"));
}
