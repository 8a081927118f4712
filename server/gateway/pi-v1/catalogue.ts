/** The lists of sessions and models, as version 1 has them. */

import type { SessionSummary } from "../../../protocol/snapshot.ts";
import { can } from "../../access/can.ts";
import type { Caller } from "../../commands/caller.ts";
import { call } from "../../commands/dispatch.ts";
import { TABLE } from "../../commands/table/index.ts";

/** Version 1's session list has no pages, so it is cut off at this many sessions. */
const LISTED_SESSIONS = 1000;

interface PiModel {
  provider: string;
  id: string;
  name?: string;
  api: string;
  reasoning?: boolean;
  input?: string[];
  contextWindow?: number;
  maxTokens?: number;
  cost?: Record<string, unknown>;
}

export function toMetadata({ id, name, cwd, createdAt, updatedAt }: SessionSummary): object {
  const times = { createdAt: Math.max(0, createdAt), updatedAt: Math.max(0, updatedAt) };
  return { id, ...times, sessionName: name ?? undefined, cwd: cwd || undefined };
}

export async function listSessions(caller: Caller): Promise<object[]> {
  let { sessions, next } = await call(caller, "list", {});
  while (next !== null && sessions.length < LISTED_SESSIONS) {
    const page = await call(caller, "list", { cursor: next });
    [sessions, next] = [sessions.concat(page.sessions), page.next];
  }
  return sessions.map(toMetadata);
}

/** Empty for a guest, who may not choose a model. */
export async function listModels(caller: Caller): Promise<object[]> {
  const models = can(caller.principal, TABLE.piModels, undefined) ? await call(caller, "piModels", {}) : [];
  return models.map(({ json, thinkingLevels }) => {
    const {
      provider,
      id,
      name,
      api,
      reasoning,
      input = [],
      contextWindow,
      maxTokens,
      cost,
    } = JSON.parse(json) as PiModel;
    const price = (kind: string): [string, number] => [kind, Math.max(0, Number(cost?.[kind]) || 0)];
    return {
      provider,
      id,
      name: name || id,
      api,
      reasoning: Boolean(reasoning),
      input: input.filter((kind) => kind === "text" || kind === "image"),
      contextWindow: positive(contextWindow),
      maxTokens: positive(maxTokens),
      cost: Object.fromEntries(["input", "output", "cacheRead", "cacheWrite"].map(price)),
      supportedThinkingLevels: thinkingLevels.length > 0 ? thinkingLevels : ["off"],
      authenticated: true,
    };
  });
}

function positive(count: number | undefined): number {
  return Math.max(1, Math.round(count ?? 0));
}
