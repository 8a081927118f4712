/** An endpoint's list of models in models.json. The fields that Pier has no form for are left as they are. */

import type { JSONPath } from "jsonc-parser";
import { Check } from "typebox/value";
import { EndpointModel } from "../../../protocol/model-setup.ts";
import type { JsonText } from "./json-text.ts";
import { isRecord } from "./pi-file.ts";

export function readModels(entries: unknown): EndpointModel[] {
  return Array.isArray(entries) ? entries.flatMap((entry) => readModel(entry) ?? []) : [];
}

export function writeModels(json: JsonText, path: JSONPath, models: EndpointModel[]): void {
  const entries = json.get(...path);
  const saved = Array.isArray(entries) ? entries.map(readModel) : [];

  // From the last to the first, so that removing one does not move those that are still to be done.
  for (const [index, before] of [...saved.entries()].reverse()) {
    if (!before) continue;
    const wanted = models.find(({ id }) => id === before.id);
    if (wanted) updateModel(json, [...path, index], before, wanted);
    else json.set([...path, index], undefined);
  }
  const added = models.filter(({ id }) => !saved.some((before) => before?.id === id));
  for (const model of added) json.set([...path, Number.MAX_SAFE_INTEGER], toEntry(model));
}

/** Drops each field that is not of the right kind. Returns undefined if not even the id is. */
export function soundModel(fields: Partial<Record<keyof EndpointModel, unknown>>): EndpointModel | undefined {
  const sound = Object.entries(fields).filter(
    ([name, value]) => value !== undefined && Check(EndpointModel.properties[name as keyof EndpointModel], value),
  );
  const model = Object.fromEntries(sound);
  return Check(EndpointModel, model) ? model : undefined;
}

/** Returns undefined for an entry that is not a chat model. */
function readModel(entry: unknown): EndpointModel | undefined {
  if (!isRecord(entry) || (entry.type ?? "chat") !== "chat") return undefined;
  const cost = isRecord(entry.cost) ? entry.cost : {};
  return soundModel({
    id: entry.id,
    contextWindow: entry.contextWindow,
    inputPrice: cost.input,
    outputPrice: cost.output,
    reasoning: entry.reasoning === true || undefined,
    images: (Array.isArray(entry.input) && entry.input.includes("image")) || undefined,
  });
}

function updateModel(json: JsonText, path: JSONPath, before: EndpointModel, wanted: EndpointModel): void {
  const entry = toEntry(wanted);
  if (wanted.contextWindow !== before.contextWindow) json.set([...path, "contextWindow"], entry.contextWindow);
  if (!wanted.reasoning !== !before.reasoning) json.set([...path, "reasoning"], entry.reasoning);
  if (!wanted.images !== !before.images) json.set([...path, "input"], entry.input);
  if (wanted.inputPrice === before.inputPrice && wanted.outputPrice === before.outputPrice) return;

  if (!entry.cost) json.set([...path, "cost"], undefined);
  for (const [name, price] of Object.entries(entry.cost ?? {})) {
    const saved = json.get(...path, "cost", name);
    const isOwnCachePrice = name.startsWith("cache") && saved !== undefined && saved !== before.inputPrice;
    if (!isOwnCachePrice) json.set([...path, "cost", name], price);
  }
}

interface Entry {
  id: string;
  contextWindow: number | undefined;
  reasoning: true | undefined;
  input: string[] | undefined;
  cost: Record<"input" | "output" | "cacheRead" | "cacheWrite", number> | undefined;
}

function toEntry({ id, contextWindow, inputPrice, outputPrice, reasoning, images }: EndpointModel): Entry {
  const input = inputPrice ?? 0;
  // Cached tokens are given the full price, so that a spending cap is reached early rather than late.
  const cost = { input, output: outputPrice ?? 0, cacheRead: input, cacheWrite: input };
  return {
    id,
    contextWindow,
    reasoning: reasoning || undefined,
    input: images ? ["text", "image"] : undefined,
    cost: inputPrice === undefined && outputPrice === undefined ? undefined : cost,
  };
}
