/** The further checks for a sandboxed agent's commit, whose code may be hostile. */

import { encodeInPlace } from "../../../protocol/cbor-encode.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { hash } from "../../common/bytes.ts";
import { nextTurn } from "../../common/clock.ts";
import { NO_FACTS } from "../../common/entries.ts";
import type { AgentChange } from "../../common/port/from-agent.ts";
import type { Store } from "../../store/store.ts";
import type { Deps } from "../deps.ts";
import { badMessage } from "../port/failures.ts";

/**
 * Everything that a commit points to must come before it, and an item's parent must be on its entry's branch, which is
 * all that a fork copies. Otherwise the transcript could have a cycle, and whatever walks up a branch would never end.
 */
export async function checkSandboxed(
  { store, transcripts }: Deps,
  session: string,
  change: AgentChange,
): Promise<void> {
  /** The entries that are known to exist, each with the nearest item on its branch. */
  const heads = new Map<unknown, string | null>([[null, null]]);
  const isEntry = async (id: unknown): Promise<boolean> =>
    heads.has(id) || (typeof id === "string" && (await store.storedEntries(session, [id])).length > 0);
  const headAt = async (id: unknown): Promise<string | null> =>
    heads.has(id) ? (heads.get(id) ?? null) : nearestItem(store, session, id as string);

  for (const { id, json, item, values } of change.entries ?? []) {
    // A later entry's JSON may be stored as a value, and would be read from one that had taken its id.
    if (values.some((value) => hash(value.data) !== value.id)) throw badMessage("A value does not have its own id.");
    if (item && encodeInPlace(item).length > LIMITS.itemBytes) throw badMessage("An item is too long.");

    const entry = orBadMessage(() => ({ ...JSON.parse(json) }) as { id?: unknown; parentId?: unknown });
    if (entry.id !== id || (await isEntry(id)) || !(await isEntry(entry.parentId))) throw doesNotFollow();
    const parent = await headAt(entry.parentId);
    if (item && (item.id !== id || item.parent !== parent)) throw doesNotFollow();
    heads.set(id, item ? id : parent);
  }
  const { leaf = null, head = null } = change.state ?? {};
  const isItem = head === null || heads.get(head) === head || (await store.item(session, head)) !== undefined;
  if (!isItem || !(await isEntry(leaf))) throw badMessage("The branch ends at an entry that is not stored.");

  // A recovery makes entries of these, and a session whose recovery fails takes no commands.
  const ended = change.openCalls?.filter(({ result }) => result !== null) ?? [];
  orBadMessage(() => transcripts.appendEntries(NO_FACTS, ended, []));
}

/** The stored entry itself if it has an item, and otherwise its nearest ancestor that has one. */
async function nearestItem(store: Store, session: string, entry: string): Promise<string | null> {
  const seen = new Set<unknown>();
  for (let id: unknown = entry; typeof id === "string" && !seen.has(id); ) {
    if (await store.item(session, id)) return id;
    seen.add(id);
    id = JSON.parse((await store.entry(session, id)) ?? "{}").parentId;
    await nextTurn();
  }
  return null;
}

function doesNotFollow(): Error {
  return badMessage("An entry does not follow the ones before it.");
}

function orBadMessage<Value>(read: () => Value): Value {
  try {
    return read();
  } catch (error) {
    throw badMessage(messageOf(error));
  }
}
