/**
 * Works out which entries a fork has, and its facts. The store copies the entries. pi's own way to fork would change the
 * source's identity.
 */

import { type SessionEntry, SessionManager } from "@earendil-works/pi-coding-agent";
import { PierError } from "../../../protocol/errors.ts";
import type { Facts, NewSession } from "../../common/entries.ts";
import type { ForkDraft, ForkPoint } from "../../common/port/to-agent.ts";
import { appendEntries } from "./entries.ts";
import { toJson } from "./json.ts";
import { parseIfItFits } from "./json-cost.ts";
import { factsAlong, type ModelLookup, outlineOf } from "./outline.ts";
import { paced } from "./pace.ts";

interface ForkSource {
  session: NewSession;
  facts: Facts;
  entries: AsyncIterable<string[]>;
}

interface Node {
  outline: SessionEntry;
  /** The entry's place in the order of appending. */
  position: number;
  parent: Node | undefined;
}

export async function fork(
  source: ForkSource,
  point: ForkPoint,
  name: string | null,
  lookUp: ModelLookup,
): Promise<ForkDraft> {
  const { id: parentSession, cwd } = source.session;
  const branch = await branchOf(source, point);
  const keep = new Uint8Array((branch.at(-1)?.position ?? -1) + 1);
  for (const { position } of branch) keep[position] = 1;
  const outlines = branch.map(({ outline }) => outline);
  const { facts, preview } = await factsAlong(outlines, lookUp);

  const { model, thinkingLevel } = facts.model ? facts : source.facts;
  const isRenamed = (name ?? "") !== (facts.name ?? "");
  const naming = appendEntries(facts, [], isRenamed ? [{ type: "name", name: name ?? "" }] : []);
  const manager = SessionManager.inMemory(cwd);
  const header = toJson({ ...manager.getHeader(), parentSession });
  return {
    session: { id: manager.getSessionId(), cwd, header, createdAt: Date.now() },
    facts: { ...facts, ...naming.state, model, thinkingLevel },
    branch: { keep, leaf: facts.leaf },
    entries: naming.entries ?? [],
    preview,
  };
}

async function branchOf(source: ForkSource, { entry: end, before }: ForkPoint): Promise<Node[]> {
  const byId = new Map<string | null, Node>();
  let position = 0;
  await paced(source.entries, (batch) => {
    for (const json of batch) {
      const outline = outlineOf(parseIfItFits<SessionEntry>(json).value);
      // Only an earlier entry counts as a parent, so there can be no cycle.
      byId.set(outline.id, { outline, position: position++, parent: byId.get(outline.parentId) });
    }
  });
  if (end !== null && !byId.has(end)) throw new PierError("not_found", "That item is not in this session.");

  const branch: Node[] = [];
  for (let next = byId.get(end); next; next = next.parent) branch.push(next);
  return branch.slice(before ? 1 : 0).reverse();
}
