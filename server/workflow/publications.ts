/** Each session's commit or push that is under way, or was refused. A client that reloads would otherwise lose it. */

import { PierError } from "../../protocol/errors.ts";
import type { BranchStatus } from "../../protocol/workspace/review.ts";

type Publication = NonNullable<BranchStatus["publication"]>;

/** A refusal can be long, so only those of the latest sessions are kept. */
const REFUSALS_KEPT = 64;

const underWay = new Set<{ session: string; action: Publication["action"] }>();
const refused = new Map<string, { publication: Publication; head: string | null }>();

export async function recorded<Value>(
  session: string,
  action: Publication["action"],
  lastCommit: () => Promise<string | null>,
  work: () => Promise<Value>,
): Promise<Value> {
  const entry = { session, action };
  underWay.add(entry);
  refused.delete(session);
  try {
    return await work();
  } catch (error) {
    if (error instanceof PierError && error.code === "git_refused") {
      refused.set(session, { publication: { action, refusal: error.message }, head: await lastCommit() });
      for (const old of [...refused.keys()].slice(0, -REFUSALS_KEPT)) refused.delete(old);
    }
    throw error;
  } finally {
    underWay.delete(entry);
  }
}

/** @param head The last commit now. A refusal from before it is out of date. */
export function publicationOf(session: string, head: string | null): Publication | undefined {
  const running = [...underWay].find((entry) => entry.session === session);
  if (running) return { action: running.action };
  const last = refused.get(session);
  return last?.head === head ? last.publication : undefined;
}
