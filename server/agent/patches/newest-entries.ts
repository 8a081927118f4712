/**
 * Gives a session's last few entries without going through the others.
 *
 * pi's `getEntries` copies the whole list, so each commit would take longer as the session grows.
 */

import type { SessionEntry, SessionManager } from "@earendil-works/pi-coding-agent";

/** The same as `manager.getEntries().slice(count)`. */
export function entriesAfter(manager: SessionManager, count: number): SessionEntry[] {
  const { fileEntries } = manager as unknown as { fileEntries: SessionEntry[] };
  const added = manager.getEntryCount() - count;
  return fileEntries.slice(fileEntries.length - added);
}
