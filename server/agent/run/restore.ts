/** Brings a stored session back into pi's memory. */

import { type FileEntry, type SessionEntry, SessionManager } from "@earendil-works/pi-coding-agent";
import { nextTurn } from "../../common/clock.ts";
import { headerOf, type NewSession } from "../../common/entries.ts";
import { ensureRoom } from "../../common/heap.ts";
import type { Inquiry } from "../../common/port/pi-rpc.ts";
import { cacheBranch } from "../patches/branch-cache.ts";
import { costOfShort, type JsonCost, parseIfItFits } from "../transcript/json-cost.ts";
import { paced } from "../transcript/pace.ts";

/** The heap that pi's index takes for each entry. */
const INDEX_BYTES = 100;

/**
 * Throws `too_large` unless the heap has room for the session, and for the copy of its entries that a run or an answer
 * will make.
 *
 * @param inquiry The query that the session is loaded to answer. If absent, the session is loaded to run.
 */
export async function restore(
  stored: NewSession,
  leaf: string | null,
  batches: AsyncIterable<string[]>,
  inquiry?: Inquiry,
): Promise<SessionManager> {
  const entries = [JSON.parse(headerOf(stored)) as FileEntry];
  const costsOfLong = new Map<string, JsonCost>();
  await paced(batches, (batch) => {
    for (const json of batch) {
      const { value: entry, cost } = parseIfItFits<SessionEntry>(json);
      entries.push(entry);
      if (cost) costsOfLong.set(entry.id, cost);
    }
  });
  // Indexing the entries and opening the session each block the thread, so let other work run before each.
  await nextTurn();
  ensureRoom(entries.length * INDEX_BYTES);
  const manager = SessionManager.inMemory(stored.cwd, undefined, entries);
  await nextTurn();
  cacheBranch(manager);
  if (leaf === null) manager.resetLeaf();
  else manager.branch(leaf);

  // Most of a long session is never copied, so a short entry's cost is worked out only now.
  let copyBytes = 0;
  await paced(copiedFor(inquiry, manager), (entry) => {
    const cost = costsOfLong.get(entry.id) ?? costOfShort(entry);
    copyBytes += inquiry ? cost.write : cost.send;
  });
  ensureRoom(copyBytes);
  return manager;
}

/** The entries that go into a request to the model, or into the answer to an inquiry. */
function copiedFor(inquiry: Inquiry | undefined, manager: SessionManager): SessionEntry[] {
  switch (inquiry?.type) {
    case undefined:
    case "get_messages":
      return manager.buildContextEntries();
    case "get_tree":
      return manager.getEntries();
    case "get_entries": {
      const all = manager.getEntries();
      return all.slice(all.findIndex(({ id }) => id === inquiry.since) + 1);
    }
    case "get_fork_messages":
      return manager.getEntries().filter((entry) => entry.type === "message" && entry.message.role === "user");
    default:
      return [];
  }
}
