/** Brings a stored session back into pi's memory. */

import { setImmediate as nextTurnOfTheLoop } from "node:timers/promises";
import { type FileEntry, SessionManager } from "@earendil-works/pi-coding-agent";
import { headerOf, type NewSession } from "../store/store.ts";
import { cacheBranch } from "./branch-cache.ts";
import { paced } from "./pace.ts";

export async function restore(
  stored: NewSession,
  leaf: string | null,
  batches: AsyncIterable<string[]>,
): Promise<SessionManager> {
  const entries = [JSON.parse(headerOf(stored)) as FileEntry];
  await paced(batches, (batch) => {
    for (const json of batch) entries.push(JSON.parse(json) as FileEntry);
  });
  // pi indexes the entries in one step, and then opens the session in another.
  await nextTurnOfTheLoop();
  const manager = SessionManager.inMemory(stored.cwd, undefined, entries);
  await nextTurnOfTheLoop();
  cacheBranch(manager);
  if (leaf === null) manager.resetLeaf();
  else manager.branch(leaf);
  return manager;
}

/** pi records the model and the thinking level whenever it opens a session with no messages, though nothing changed. */
export async function unrecorded<Value>(manager: SessionManager, open: () => Promise<Value>): Promise<Value> {
  const { appendModelChange, appendThinkingLevelChange } = manager;
  Object.assign(manager, { appendModelChange: () => "", appendThinkingLevelChange: () => "" });
  try {
    return await open();
  } finally {
    Object.assign(manager, { appendModelChange, appendThinkingLevelChange });
  }
}
