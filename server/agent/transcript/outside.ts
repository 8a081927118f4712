/**
 * Prepares entries that a pi outside Pier has appended, in a terminal or to a file. They are matched with the stored
 * entries by id, so the cost depends on what was added, and not on the length of the session. This runs without pi.
 */

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import Type from "typebox";
import { Value } from "typebox/value";
import { LEAF_MARKER, PROMPT_MARKER, type PromptMarker } from "../../../local/pier-entries.ts";
import type { HolderEntry } from "../../../protocol/holding.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { Actor } from "../../../protocol/people.ts";
import { Id, Nullable } from "../../../protocol/scalars.ts";
import { ThinkingLevel } from "../../../protocol/snapshot.ts";
import { firstBytes } from "../../../protocol/text.ts";
import { type Facts, factsOf, type NewEntry, type OpenCall } from "../../common/entries.ts";
import { newId } from "../../common/ids.ts";
import type { OutsideEntries, StoredEntries } from "../../common/outside-entries.ts";
import { label } from "./blocks.ts";
import { endedEarly, leafMarker, record } from "./entries.ts";
import { isVisible, type Origin, outputOf, parts } from "./items.ts";

const Entry = Type.Object({ type: Type.String(), id: Id, parentId: Nullable(Id) });
const Marker = Type.Object({ id: Id, by: Actor });

export class OutsideTranscript implements OutsideEntries {
  readonly facts: Facts;
  readonly entries: NewEntry[] = [];
  readonly usedPrompts: string[] = [];
  preview: string | null = null;
  private readonly added = new Map<string, SessionEntry>();
  /** By an entry's id, the entry itself if it is visible, and otherwise its nearest visible ancestor. */
  private readonly heads = new Map<string | null, string | null>();

  constructor(
    before: Facts,
    private readonly stored: StoredEntries,
  ) {
    this.facts = factsOf(before);
    this.heads.set(null, null).set(before.leaf, before.head);
  }

  async add(lines: readonly HolderEntry[], author: Actor | undefined): Promise<void> {
    const parsed = lines.flatMap((line) => parse(line) ?? []);
    const known = new Set(await this.stored.among(parsed.map(({ entry }) => entry.id)));
    for (const { entry, json, replaces } of parsed) {
      if (known.has(entry.id) || this.added.has(entry.id)) continue;
      const parentHead = await this.headOf(entry.parentId);
      // pi takes an entry whose parent is missing for a root. Storing it as one also rules out a cycle.
      const placed = parentHead === undefined ? { ...entry, parentId: null } : entry;
      const origin = (await this.originOf(placed, author)) ?? (replaces === undefined ? {} : { replaces });
      this.append(placed, parentHead ?? null, { origin, json: placed === entry ? json : undefined });
      this.noteSettings(placed);
      const marker = markerIn(placed);
      if (marker) this.usedPrompts.push(marker.id);
    }
  }

  async moveTo(leaf: string | null): Promise<void> {
    if (this.facts.leaf === leaf) return;
    const current = await this.read(this.facts.leaf);
    const head = await this.headOf(leaf);
    const isThere = current?.type === "custom" && current.customType === LEAF_MARKER && current.parentId === leaf;
    if (!isThere && head !== undefined) this.append(leafMarker(leaf), head);
  }

  async headOf(start: string | null): Promise<string | null | undefined> {
    let id = start;
    while (!this.heads.has(id)) {
      const entry = await this.read(id);
      if (!entry) return undefined;
      if (isVisible(entry)) return id;
      id = entry.parentId;
    }
    return this.heads.get(id);
  }

  async openCalls(): Promise<OpenCall[]> {
    const answered = new Set<string>();
    for (let entry = await this.read(this.facts.leaf); entry; entry = await this.read(entry.parentId)) {
      const message = entry.type === "message" ? entry.message : undefined;
      if (message?.role === "user") break;
      if (message?.role === "toolResult") answered.add(message.toolCallId);
      if (message?.role !== "assistant") continue;
      if (endedEarly(message.stopReason)) break;
      return parts(message.content).flatMap((part, position) =>
        part.type === "toolCall" && !answered.has(part.id)
          ? { id: newId(), position, callId: part.id, name: part.name, result: null }
          : [],
      );
    }
    return [];
  }

  private append(entry: SessionEntry, parentHead: string | null, provenance?: Parameters<typeof record>[3]): void {
    this.entries.push(record(this.facts, entry, parentHead, provenance));
    this.added.set(entry.id, entry);
    this.heads.set(entry.id, this.facts.head);
  }

  /** Undefined for an entry that no person wrote. */
  private async originOf(entry: SessionEntry, author: Actor | undefined): Promise<Origin | undefined> {
    const message = entry.type === "message" ? entry.message : undefined;
    if (message?.role !== "user" && message?.role !== "bashExecution") return undefined;
    if (message.role === "user") {
      this.preview ??= firstBytes(outputOf(message).trim(), LIMITS.previewBytes);
      const marker = markerIn(await this.read(entry.parentId));
      if (marker) return { replaces: marker.id, by: marker.by };
    }
    return author && { by: author };
  }

  /** Only pi can describe a model. The description is completed when a terminal reports it, or an agent is loaded. */
  private noteSettings(entry: SessionEntry): void {
    const { facts } = this;
    if (entry.type === "thinking_level_change" && Value.Check(ThinkingLevel, entry.thinkingLevel)) {
      facts.thinkingLevel = entry.thinkingLevel;
    }
    if (entry.type !== "model_change") return;
    const [provider, id] = [label(entry.provider), label(entry.modelId)];
    if (facts.model?.provider === provider && facts.model.id === id) return;
    facts.model = { provider, id, name: id, contextWindow: 0, thinkingLevels: [] };
  }

  private async read(id: string | null): Promise<SessionEntry | undefined> {
    if (id === null) return undefined;
    if (this.added.has(id)) return this.added.get(id);
    const json = await this.stored.read(id);
    return json === undefined ? undefined : (JSON.parse(json) as SessionEntry);
  }
}

/** Undefined for a line that is not an entry. pi skips such a line too. */
function parse(line: HolderEntry): (HolderEntry & { entry: SessionEntry }) | undefined {
  try {
    const entry: unknown = JSON.parse(line.json);
    if (!Value.Check(Entry, entry) || line.json.includes("\n")) return undefined;
    const lacksMessage = entry.type === "message" && !Reflect.get(entry, "message");
    return lacksMessage ? undefined : { ...line, entry: entry as SessionEntry };
  } catch {
    return undefined;
  }
}

function markerIn(entry: SessionEntry | undefined): PromptMarker | undefined {
  if (entry?.type !== "custom" || entry.customType !== PROMPT_MARKER || !Value.Check(Marker, entry.data)) return;
  const { name, role, link } = entry.data.by;
  return { id: entry.data.id, by: { name: label(name), role, link } };
}
