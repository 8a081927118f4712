/**
 * Works out what a session file adds to what is stored.
 *
 * Entries are matched by their parent and their content, not by their id. Ids are unreliable: each migration of a
 * format-1 file invents new ids, and a line that was edited by hand keeps its old id.
 */

import { createHash, randomUUID } from "node:crypto";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { Value } from "typebox/value";
import { LIMITS } from "../../../../protocol/limits.ts";
import { type Model, ThinkingLevel } from "../../../../protocol/snapshot.ts";
import { firstBytes } from "../../../../protocol/text.ts";
import { type Facts, factsOf, type NewEntry, NO_FACTS } from "../../../common/entries.ts";
import { ensureRoom } from "../../../common/heap.ts";
import type { Addition } from "../../../common/port/to-agent.ts";
import { leafMarker, record, tally } from "../entries.ts";
import { isVisible, outputOf } from "../items.ts";
import { toCanonicalJson } from "../json.ts";
import { type ImportedEntry, renamed } from "./imported-entry.ts";
import { parseIfItFits } from "./json-cost.ts";
import { paced } from "./pace.ts";
import type { ParsedFile } from "./session-file.ts";

/** The heap that it takes to turn one part of a message into a block, however short the part is. */
const BLOCK_BYTES = 1024;

/** Describes a model by its provider and id, whether or not the server has it. */
export type ModelLookup = (provider: string, id: string) => Model;

export async function merge(
  file: Pick<ParsedFile, "entries" | "leaf">,
  before: Facts,
  stored: AsyncIterable<string[]> | never[],
  lookUp: ModelLookup,
): Promise<Addition> {
  const known = new KnownEntries();
  await paced(stored, (batch) => {
    for (const json of batch) {
      const { value: entry, cost } = parseIfItFits<SessionEntry>(json);
      ensureRoom(cost.write);
      known.add(entry);
    }
  });

  const facts = factsOf(before);
  const entries: NewEntry[] = [];
  /** Keyed by the id that the entry has in the file. */
  const placed = new Map<string | null, Placed>();
  await paced(file.entries, (filed) => {
    ensureRoom(filed.cost + countParts(filed.entry) * BLOCK_BYTES);
    const parent = placed.get(filed.entry.parentId);
    const entry = renamed(filed.entry, (inFile) => placed.get(inFile)?.id);
    const match = known.take(entry);
    const id = match ?? (known.ids.has(entry.id) ? randomUUID() : entry.id);
    if (!match) entries.push(prepare(facts, filed, id === entry.id ? entry : { ...entry, id }, parent));
    placed.set(filed.entry.id, { id, entry, parent, head: isVisible(entry) ? id : (parent?.head ?? null) });
  });

  const leaf = placed.get(file.leaf);
  const added = entries.length;
  if (!leaf || added === 0) return { facts: factsOf(before), entries, added, diverged: false, preview: null, time: 0 };
  if (facts.leaf !== leaf.id) entries.push(record(facts, leafMarker(leaf.id), leaf.head));

  const path = pathTo(leaf);
  const prompt = path.map(({ entry }) => entry.type === "message" && entry.message).find(isPrompt);
  return {
    facts: { ...facts, ...(await settingsAlong(path, lookUp)) },
    entries,
    added,
    diverged: before.head !== null && !path.some(({ id }) => id === before.head),
    preview: prompt ? firstBytes(outputOf(prompt).trim(), LIMITS.previewBytes) : null,
    time: Date.parse(leaf.entry.timestamp) || 0,
  };
}

/** An entry of the file, and where it is in the store. */
interface Placed {
  id: string;
  entry: SessionEntry;
  parent: Placed | undefined;
  /** The entry's own id if it is visible, and otherwise the id of its nearest visible ancestor. */
  head: string | null;
}

class KnownEntries {
  readonly ids = new Set<string>();
  /** The ids of the stored entries that are not matched yet, by content. Siblings can have the same content. */
  private readonly byContent = new Map<string, Set<string>>();

  add(entry: SessionEntry): void {
    const digest = digestOf(entry);
    this.ids.add(entry.id);
    this.byContent.set(digest, (this.byContent.get(digest) ?? new Set<string>()).add(entry.id));
  }

  /** Returns the id of the stored entry that matches `entry`. Each stored entry is matched only once. */
  take(entry: SessionEntry): string | undefined {
    const twins = this.ids.size > 0 ? this.byContent.get(digestOf(entry)) : undefined;
    const id = twins?.has(entry.id) ? entry.id : twins?.values().next().value;
    if (id !== undefined) twins?.delete(id);
    return id;
  }
}

function digestOf(entry: SessionEntry): string {
  return createHash("sha256")
    .update(toCanonicalJson({ ...entry, id: undefined }))
    .digest("base64");
}

function countParts(entry: SessionEntry): number {
  const content: unknown = Reflect.get(entry.type === "message" ? Object(entry.message) : entry, "content");
  return Array.isArray(content) ? content.length : 0;
}

function prepare(facts: Facts, filed: ImportedEntry, entry: SessionEntry, parent: Placed | undefined): NewEntry {
  const json = entry === filed.entry ? filed.json : undefined;
  const prepared = record(facts, entry, parent?.head ?? null, { json });
  // V8 flattens a new string when it is first read. Read it here, so that this happens while the heap is being checked.
  if (json === undefined) Buffer.byteLength(prepared.json);
  return prepared;
}

function pathTo(leaf: Placed): Placed[] {
  const path: Placed[] = [];
  for (let step: Placed | undefined = leaf; step; step = step.parent) path.push(step);
  return path.reverse();
}

function isPrompt<Message extends { role: string }>(message: Message | false): message is Message & { role: "user" } {
  return message !== false && message.role === "user";
}

/** The facts that depend on the branch, as pi reads them. */
async function settingsAlong(
  path: Placed[],
  lookUp: ModelLookup,
): Promise<Pick<Facts, "model" | "thinkingLevel" | "contextTokens">> {
  const facts = { ...NO_FACTS };
  let model: Parameters<ModelLookup> | undefined;
  await paced(path, ({ entry }) => {
    tally(facts, entry);
    if (entry.type === "model_change") model = [entry.provider, entry.modelId];
    if (entry.type === "message" && entry.message.role === "assistant") {
      model = [entry.message.provider, entry.message.model];
    }
    if (entry.type === "thinking_level_change" && Value.Check(ThinkingLevel, entry.thinkingLevel)) {
      facts.thinkingLevel = entry.thinkingLevel;
    }
  });
  const { thinkingLevel, contextTokens } = facts;
  return { model: model ? lookUp(...model) : null, thinkingLevel, contextTokens };
}
