/**
 * Keeps a repaired session usable if a tool call is lost but its result is not. Providers refuse a result with no call.
 */

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { parts } from "../items.ts";
import { paced } from "../pace.ts";
import type { Damage } from "./damage.ts";
import { type ImportedEntry, idFrom, replaceEntry } from "./imported-entry.ts";

interface Tree {
  /** Every parent is before its children. */
  entries: ImportedEntry[];
  leaf: string | null;
}

/** After each result whose call is lost, adds an entry that hides the result from the model. Viewers still see it. */
export async function hideResultsOfLostCalls({ entries, leaf }: Tree, damage: Damage): Promise<Tree> {
  const calls = new Set<string>();
  const edited = new Set<string>();
  await paced(entries, ({ entry }) => {
    if (entry.type === "context_edit") edited.add(entry.targetId);
    if (entry.type !== "message" || entry.message.role !== "assistant") return;
    for (const part of parts(entry.message.content)) if (part.type === "toolCall") calls.add(part.id);
  });

  const mended: ImportedEntry[] = [];
  /** Maps the id of a hidden result to the id of the entry that hides it. */
  const edits = new Map<string | null, string>();
  await paced(entries, (filed) => {
    const { entry, line } = filed;
    const parentId = edits.get(entry.parentId);
    if (parentId) replaceEntry(filed, { ...entry, parentId });
    mended.push(filed);
    if (entry.type !== "message" || entry.message.role !== "toolResult") return;
    if (calls.has(entry.message.toolCallId) || edited.has(entry.id)) return;

    damage.warn(`line ${line} is the result of a tool call that is lost; it is kept, but not sent to the model`);
    const edit = editThatHides(entry);
    edits.set(entry.id, edit.id);
    mended.push({ line, entry: edit, source: undefined, cost: 0 });
  });
  return { entries: mended, leaf: edits.get(leaf) ?? leaf };
}

function editThatHides({ id, timestamp }: SessionEntry): SessionEntry {
  return { type: "context_edit", id: idFrom(`hide ${id}`), parentId: id, timestamp, targetId: id, replacement: null };
}
