/** The further checks for a sandboxed agent's commit, whose code may be hostile. */

import { messageOf } from "../../../protocol/errors.ts";
import { hash } from "../../common/bytes.ts";
import { NO_FACTS } from "../../common/entries.ts";
import type { AgentChange } from "../../common/port/from-agent.ts";
import type { Deps } from "../deps.ts";
import { badMessage } from "../port/failures.ts";

/**
 * Everything that a commit points to must come before it. Otherwise the transcript could have a cycle, and whatever
 * walks up a branch would never end.
 */
export async function checkSandboxed(
  { store, transcripts }: Deps,
  session: string,
  change: AgentChange,
): Promise<void> {
  const [entries, items] = [new Set<unknown>([null]), new Set<unknown>([null])];
  const isEntry = async (id: unknown): Promise<boolean> =>
    entries.has(id) || (typeof id === "string" && (await store.entry(session, id)) !== undefined);
  const isItem = async (id: string | null): Promise<boolean> =>
    items.has(id) || (id !== null && (await store.item(session, id)) !== undefined);

  for (const { id, json, item, values } of change.entries ?? []) {
    // A later entry's JSON may be stored as a value, and would be read from one that had taken its id.
    if (values.some((value) => hash(value.data) !== value.id)) throw badMessage("A value does not have its own id.");
    const entry = orBadMessage(() => ({ ...JSON.parse(json) }) as { id?: unknown; parentId?: unknown });
    const isNew = entry.id === id && !(await isEntry(id));
    const follows = (await isEntry(entry.parentId)) && (!item || (item.id === id && (await isItem(item.parent))));
    if (!isNew || !follows) throw badMessage("An entry does not follow the ones before it.");
    entries.add(id);
    if (item) items.add(id);
  }
  if (change.state && !((await isEntry(change.state.leaf)) && (await isItem(change.state.head)))) {
    throw badMessage("The branch ends at an entry that is not stored.");
  }
  // A recovery makes entries of these, and a session whose recovery fails takes no commands.
  const ended = change.openCalls?.filter(({ result }) => result !== null) ?? [];
  orBadMessage(() => transcripts.appendEntries(NO_FACTS, ended, []));
}

function orBadMessage<Value>(read: () => Value): Value {
  try {
    return read();
  } catch (error) {
    throw badMessage(messageOf(error));
  }
}
