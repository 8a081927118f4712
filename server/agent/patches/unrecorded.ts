/**
 * Opens a session without pi recording its model and thinking level.
 *
 * pi appends an entry for each of them whenever it opens a session that has no messages, though nothing has changed.
 * Pier opens a session each time that its agent is loaded, so an empty session would grow with every load.
 */

import type { SessionManager } from "@earendil-works/pi-coding-agent";

export async function unrecorded<Value>(manager: SessionManager, open: () => Promise<Value>): Promise<Value> {
  const { appendModelChange, appendThinkingLevelChange } = manager;
  Object.assign(manager, { appendModelChange: () => "", appendThinkingLevelChange: () => "" });
  try {
    return await open();
  } finally {
    Object.assign(manager, { appendModelChange, appendThinkingLevelChange });
  }
}
