/** What the extension uses of pi. It imports only types from pi, so that it works in whichever pi the user has. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { NOTICE, type Notice } from "../../local/pier-entries.ts";
import { type Model, ThinkingLevel } from "../../protocol/snapshot.ts";

/** pi, for one of its sessions. Every use throws once pi has left that session. */
export interface Pi {
  api: ExtensionAPI;
  context: ExtensionContext;
}

export type PiModel = NonNullable<ExtensionContext["model"]>;

export function appendNotice({ api }: Pi, { code, text, by }: Notice): void {
  api.appendEntry(NOTICE, { code, text, by });
}

export function describeModel(model: PiModel): Model {
  return {
    provider: model.provider,
    id: model.id,
    name: model.name ?? model.id,
    contextWindow: Math.max(0, Math.floor(model.contextWindow) || 0),
    thinkingLevels: ThinkingLevel.enum.filter((level) => supports(model, level)),
    ...(!(model.cost?.input > 0 || model.cost?.output > 0) && { unpriced: true }),
  };
}

/** pi does not offer its own rule to extensions. A test compares this one with it. */
function supports({ reasoning, thinkingLevelMap }: PiModel, level: ThinkingLevel): boolean {
  if (!reasoning) return level === "off";
  const mapped = thinkingLevelMap?.[level];
  const needsMapping = level === "xhigh" || level === "max";
  return mapped !== null && !(needsMapping && mapped === undefined);
}

/** The text of a message's content, or of a tool's result. */
export function textOf(content: unknown): string {
  if (!Array.isArray(content)) return typeof content === "string" ? content : "";
  return content.flatMap((part) => (part?.type === "text" ? String(part.text ?? "") : [])).join("\n");
}
