/**
 * Keeps pi's work in each turn from growing with the session.
 *
 * pi walks from the leaf to the root a few dozen times a turn, even when a compaction has made most of that path
 * irrelevant. This patch caches the path, and gives pi's own functions only the part that the model still sees. Every
 * entry stays loaded, so extensions and navigation can still find any entry.
 */

import {
  buildContextEntries,
  buildSessionProjection,
  type SessionEntry,
  type SessionManager,
} from "@earendil-works/pi-coding-agent";

export function cacheBranch(manager: SessionManager): void {
  const walkFrom = manager.getBranch.bind(manager);
  let branch: SessionEntry[] = [];
  let thinkingLevel = "off";

  const current = (): SessionEntry[] => {
    const added: SessionEntry[] = [];
    let entry = manager.getLeafEntry();
    for (; entry && entry !== branch.at(-1); entry = entry.parentId ? manager.getEntry(entry.parentId) : undefined) {
      added.push(entry);
    }
    // The walk reached the root without meeting the cached leaf, so the leaf has moved to another branch.
    if (!entry) [branch, thinkingLevel] = [[], "off"];
    for (const next of added.reverse()) {
      branch.push(next);
      if (next.type === "thinking_level_change") thinkingLevel = next.thinkingLevel;
    }
    return branch;
  };

  manager.getBranch = (from) => (from === undefined ? current().slice() : walkFrom(from));
  manager.buildContextEntries = () => buildContextEntries(inContext(current()));
  manager.buildSessionProjection = () => {
    const projection = buildSessionProjection(inContext(current()));
    // The thinking level and the model may have been set by entries that are no longer in context.
    return { ...projection, thinkingLevel, model: modelOf(branch.findLast(modelOf)) };
  };
}

/** Returns the branch from the first entry that the last compaction kept. */
function inContext(branch: SessionEntry[]): SessionEntry[] {
  const index = branch.findLastIndex(({ type }) => type === "compaction");
  const compaction = branch[index];
  if (compaction?.type !== "compaction") return branch;
  const kept = branch.findLastIndex(({ id }) => id === compaction.firstKeptEntryId);
  return branch.slice(kept === -1 ? index : Math.min(kept, index));
}

function modelOf(entry: SessionEntry | undefined): { provider: string; modelId: string } | null {
  if (entry?.type === "model_change") return { provider: entry.provider, modelId: entry.modelId };
  const message = entry?.type === "message" ? entry.message : undefined;
  return message?.role === "assistant" ? { provider: message.provider, modelId: message.model } : null;
}
