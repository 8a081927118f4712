/** Copies one branch of a session into a new one. pi's own way would change the identity of the source. */

import { type SessionEntry, SessionManager } from "@earendil-works/pi-coding-agent";
import { PierError } from "../../protocol/errors.ts";
import type { Draft, ForkPoint, ForkSource } from "../session/agent.ts";
import { amend, NO_FACTS } from "./entries.ts";
import { toJson } from "./json.ts";
import { type ModelLookup, merge } from "./merge.ts";
import { paced } from "./pace.ts";
import type { FiledEntry } from "./session-file.ts";

export async function fork(
  source: ForkSource,
  point: ForkPoint,
  name: string | null,
  lookUp: ModelLookup,
): Promise<Draft> {
  const { id: parentSession, cwd, state } = source.session;
  const entries = await branchOf(source, point);
  const copy = await merge({ entries, leaf: entries.at(-1)?.entry.id ?? null }, NO_FACTS, [], lookUp);
  for (const { item } of copy.entries) {
    if (item) item.by ??= source.authors.get(item.id);
  }

  const { model, thinkingLevel } = copy.facts.model ? copy.facts : state;
  const naming = amend(
    copy.facts,
    [],
    (name ?? "") === (copy.facts.name ?? "") ? [] : [{ type: "name", name: name ?? "" }],
  );
  const manager = SessionManager.inMemory(cwd);
  const header = toJson({ ...manager.getHeader(), parentSession });
  return {
    session: { id: manager.getSessionId(), cwd, header, createdAt: Date.now() },
    facts: { ...copy.facts, ...naming.state, model, thinkingLevel },
    entries: copy.entries.concat(naming.entries ?? []),
    preview: copy.preview,
  };
}

async function branchOf(source: ForkSource, { entry: end, before }: ForkPoint): Promise<FiledEntry[]> {
  const byId = new Map<string | null, FiledEntry>();
  await paced(source.entries, (batch) => {
    for (const json of batch) {
      const entry = JSON.parse(json) as SessionEntry;
      byId.set(entry.id, { line: byId.size, entry, json });
    }
  });
  if (end !== null && !byId.has(end)) throw new PierError("not_found", "That item is not in this session.");

  const branch: FiledEntry[] = [];
  for (let next = byId.get(end); next; next = byId.get(next.entry.parentId)) branch.push(next);
  return branch.slice(before ? 1 : 0).reverse();
}
