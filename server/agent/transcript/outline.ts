/** Works out a branch's facts from a few fields of each entry, so that a long session need not be held in memory. */

import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { Value } from "typebox/value";
import { LIMITS } from "../../../protocol/limits.ts";
import { type Model, ThinkingLevel } from "../../../protocol/snapshot.ts";
import { firstBytes } from "../../../protocol/text.ts";
import { type Facts, NO_FACTS } from "../../common/entries.ts";
import { tally } from "./entries.ts";
import { isVisible, type Message, outputOf } from "./items.ts";
import { paced } from "./pace.ts";

/** The fields that place an entry in the tree, and those that `tally`, `isVisible` and `factsAlong` read. */
const ENTRY_FIELDS = [
  ...["type", "id", "parentId", "timestamp"],
  ...["usage", "name", "display", "customType", "provider", "modelId", "thinkingLevel"],
];
const MESSAGE_FIELDS = ["role", "usage", "stopReason", "display", "provider", "model"];

/** Describes a model by its provider and id, whether or not the server has it. */
export type ModelLookup = (provider: string, id: string) => Promise<Model>;

/** The entry without its content, except for the start of a prompt. */
export function outlineOf(entry: SessionEntry): SessionEntry {
  const outline = pick(entry, ENTRY_FIELDS);
  if (entry.type === "message" && entry.message) {
    const message = pick(entry.message, MESSAGE_FIELDS);
    // The text is copied, since a slice would keep the whole prompt in memory.
    if (entry.message.role === "user") message.content = Buffer.from(previewOf(entry.message)).toString();
    outline.message = message;
  }
  return outline as unknown as SessionEntry;
}

/** The facts of a session that has only these entries, each the child of the one before. They may be outlines. */
export async function factsAlong(
  branch: SessionEntry[],
  lookUp: ModelLookup,
): Promise<{ facts: Facts; preview: string | null }> {
  const facts = { ...NO_FACTS };
  let model: Parameters<ModelLookup> | undefined;
  let preview: string | null = null;
  await paced(branch, (entry) => {
    tally(facts, entry);
    const message = entry.type === "message" ? entry.message : undefined;
    if (message?.role === "user") preview ??= previewOf(message);
    if (message?.role === "assistant") model = [message.provider, message.model];
    if (entry.type === "model_change") model = [entry.provider, entry.modelId];
    if (entry.type === "thinking_level_change" && Value.Check(ThinkingLevel, entry.thinkingLevel)) {
      facts.thinkingLevel = entry.thinkingLevel;
    }
  });
  const [leaf, head] = [branch.at(-1)?.id ?? null, branch.findLast(isVisible)?.id ?? null];
  return { facts: { ...facts, leaf, head, model: model ? await lookUp(...model) : null }, preview };
}

function previewOf(prompt: Extract<Message, { role: "user" }>): string {
  return firstBytes(outputOf(prompt).trim(), LIMITS.previewBytes);
}

function pick(source: object, fields: string[]): Record<string, unknown> {
  const picked: Record<string, unknown> = {};
  for (const field of fields) {
    const value = (source as Record<string, unknown>)[field];
    if (value !== undefined) picked[field] = value;
  }
  return picked;
}
