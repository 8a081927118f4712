/** Copies one branch of a session into a new session. pi's own way to fork would change the source's identity. */

import { type SessionEntry, SessionManager } from "@earendil-works/pi-coding-agent";
import { PierError } from "../../../protocol/errors.ts";
import type { Facts, NewSession } from "../../common/entries.ts";
import { NO_FACTS } from "../../common/entries.ts";
import type { Draft, ForkPoint } from "../../common/port/to-agent.ts";
import { appendEntries } from "./entries.ts";
import type { ImportedEntry } from "./import/imported-entry.ts";
import { parseIfItFits } from "./import/json-cost.ts";
import { type ModelLookup, merge } from "./import/merge.ts";
import { paced } from "./import/pace.ts";
import { toJson } from "./json.ts";

interface ForkSource {
  session: NewSession;
  facts: Facts;
  entries: AsyncIterable<string[]>;
}

export async function fork(
  source: ForkSource,
  point: ForkPoint,
  name: string | null,
  lookUp: ModelLookup,
): Promise<Draft> {
  const { id: parentSession, cwd } = source.session;
  const entries = await branchOf(source, point);
  const copy = await merge({ entries, leaf: entries.at(-1)?.entry.id ?? null }, NO_FACTS, [], lookUp);

  const { model, thinkingLevel } = copy.facts.model ? copy.facts : source.facts;
  const naming = appendEntries(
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

async function branchOf(source: ForkSource, { entry: end, before }: ForkPoint): Promise<ImportedEntry[]> {
  const byId = new Map<string | null, ImportedEntry>();
  await paced(source.entries, (batch) => {
    for (const json of batch) {
      const { value: entry, cost } = parseIfItFits<SessionEntry>(json);
      byId.set(entry.id, { line: byId.size, entry, json, cost: cost.write });
    }
  });
  if (end !== null && !byId.has(end)) throw new PierError("not_found", "That item is not in this session.");

  const branch: ImportedEntry[] = [];
  for (let next = byId.get(end); next; next = byId.get(next.entry.parentId)) {
    branch.push(next);
    // A file may name a parent that it lacks, and a later entry could take that id, making a cycle.
    byId.delete(next.entry.id);
  }
  return branch.slice(before ? 1 : 0).reverse();
}
