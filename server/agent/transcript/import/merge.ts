/**
 * Works out what a session file adds to what is stored.
 *
 * Entries are matched by their parent and their content, not by their id. Ids are unreliable: each migration of a
 * format-1 file invents new ids, and a line that was edited by hand keeps its old id.
 */

import { createHash, randomUUID } from "node:crypto";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { type Facts, factsOf, type NewEntry } from "../../../common/entries.ts";
import { ensureRoom } from "../../../common/heap.ts";
import type { Merged } from "../../../common/port/to-agent.ts";
import { leafMarker, prepare, record, tally } from "../entries.ts";
import { isVisible } from "../items.ts";
import { toCanonicalJson } from "../json.ts";
import { parseIfItFits } from "../json-cost.ts";
import { factsAlong, type ModelLookup } from "../outline.ts";
import { paced } from "../pace.ts";
import { type ImportedEntry, renamed, wholeOf } from "./imported-entry.ts";
import type { ParsedFile } from "./session-file.ts";

/** The heap that it takes to turn one part of a message into a block, however short the part is. */
const BLOCK_BYTES = 1024;

/** An entry of the file, and where it is in the store. */
interface Placed {
  id: string;
  filed: ImportedEntry;
  /** How many entries were placed before it. */
  position: number;
  parent: Placed | undefined;
  /** The entry's own id if it is visible, and otherwise the id of its nearest visible ancestor. */
  head: string | null;
}

/** Keyed by the id that each entry has in the file. */
type Places = Map<string | null, Placed>;

/** The result's entries are made as they are read, so they can be read only once. */
export async function merge(
  file: Pick<ParsedFile, "entries" | "leaf">,
  before: Facts,
  stored: AsyncIterable<string[]> | never[],
  lookUp: ModelLookup,
): Promise<Merged & { entries: Iterable<NewEntry> }> {
  const { places, added } = await place(file.entries, await KnownEntries.of(stored));
  const facts = factsOf(before);
  const leaf = places.get(file.leaf);
  if (!leaf || added.length === 0) return { facts, entries: [], added: 0, diverged: false, preview: null, time: 0 };

  await paced(added, ({ filed }) => tally(facts, filed.entry));
  [facts.leaf, facts.head] = [leaf.id, leaf.head];
  const marker = added.at(-1) === leaf ? [] : [record(facts, leafMarker(leaf.id), leaf.head)];

  const path = pathTo(leaf);
  const branch = path.map(({ filed }) => filed.entry);
  const along = await factsAlong(branch, lookUp);
  const { model, thinkingLevel, contextTokens } = along.facts;
  return {
    facts: { ...facts, model, thinkingLevel, contextTokens },
    entries: prepareEach(added, places, marker),
    added: added.length,
    diverged: before.head !== null && !path.some(({ id }) => id === before.head),
    preview: along.preview,
    time: Date.parse(leaf.filed.entry.timestamp) || 0,
  };
}

async function place(entries: ImportedEntry[], known: KnownEntries): Promise<{ places: Places; added: Placed[] }> {
  const places: Places = new Map();
  const added: Placed[] = [];
  await paced(entries, (filed) => {
    const { entry } = filed;
    const [position, parent] = [places.size, places.get(entry.parentId)];
    const match = known.ids.size > 0 ? known.take(withStoredIds(wholeOf(filed).entry, places, position)) : undefined;
    const id = match ?? (known.ids.has(entry.id) ? randomUUID() : entry.id);
    const placed = { id, filed, position, parent, head: isVisible(entry) ? id : (parent?.head ?? null) };
    places.set(entry.id, placed);
    if (!match) added.push(placed);
  });
  return { places, added };
}

/** Changes the entry's references to earlier entries, so that they name the ids that those have in the store. */
function withStoredIds(entry: SessionEntry, places: Places, position: number): SessionEntry {
  return renamed(entry, (inFile) => {
    const other = places.get(inFile);
    return other && other.position < position ? other.id : undefined;
  });
}

function* prepareEach(added: Placed[], places: Places, last: NewEntry[]): Generator<NewEntry> {
  for (const { id, filed, position, parent } of added) {
    const written = wholeOf(filed);
    ensureRoom(countParts(written.entry) * BLOCK_BYTES);
    const entry = withStoredIds(id === written.entry.id ? written.entry : { ...written.entry, id }, places, position);
    const json = entry === written.entry ? written.json : undefined;
    const prepared = prepare(entry, parent?.head ?? null, { json });
    // V8 flattens a new string when it is first read. Read it here, so that this happens while the heap is being checked.
    if (json === undefined) Buffer.byteLength(prepared.json);
    yield prepared;
  }
  yield* last;
}

class KnownEntries {
  readonly ids = new Set<string>();
  /** The ids of the stored entries that are not matched yet, by content. Siblings can have the same content. */
  private readonly byContent = new Map<string, Set<string>>();

  static async of(stored: AsyncIterable<string[]> | never[]): Promise<KnownEntries> {
    const known = new KnownEntries();
    await paced(stored, (batch) => {
      for (const json of batch) {
        const { value: entry, cost } = parseIfItFits<SessionEntry>(json);
        if (cost) ensureRoom(cost.write);
        known.add(entry);
      }
    });
    return known;
  }

  private add(entry: SessionEntry): void {
    const digest = digestOf(entry);
    this.ids.add(entry.id);
    this.byContent.set(digest, (this.byContent.get(digest) ?? new Set<string>()).add(entry.id));
  }

  /** Returns the id of the stored entry that matches `entry`. Each stored entry is matched only once. */
  take(entry: SessionEntry): string | undefined {
    const twins = this.byContent.get(digestOf(entry));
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

function pathTo(leaf: Placed): Placed[] {
  const path: Placed[] = [];
  for (let step: Placed | undefined = leaf; step; step = step.parent) path.push(step);
  return path.reverse();
}
