/** Adds to a session what a pi outside Pier has appended, when that pi does not hold the session. */

import type { HolderEntry } from "../../../protocol/holding.ts";
import type { OutsideEntries } from "../../common/outside-entries.ts";
import type { AdmittedCommand } from "../commands/admission.ts";
import type { Parts } from "../commands/parts.ts";

/** Use the result only within one write, since it builds on the stored state. */
export function outsideEntries({ id, deps, stored }: Parts): OutsideEntries {
  return deps.transcripts.outsideEntries(stored.state, {
    among: (ids) => deps.store.storedEntries(id, ids),
    read: (entry) => deps.store.entry(id, entry),
  });
}

/** Never moves the head, so it is safe during a run. A loaded agent owns the facts, so the branch's cost is left out. */
export function addAsBranch(parts: Parts, lines: readonly HolderEntry[]): Promise<void> {
  const { stored, runner } = parts;
  return stored.commit(async () => {
    const outside = outsideEntries(parts);
    await outside.add(lines, undefined);
    if (outside.entries.length === 0) return undefined;
    const { leaf, head } = outside.facts;
    const isNews = leaf !== null && head !== null && outside.entries.some(({ item }) => item);
    await outside.moveTo(stored.state.leaf);
    if (runner.handle) runner.handle.lacksBranch = true;
    return { entries: outside.entries, state: isNews ? { otherBranch: { leaf, head } } : {} };
  });
}

/**
 * Adds lines that pi has appended to the session's file. The session follows them, unless it has gone on in Pier.
 * @param after The id of the entry that comes before them in the file, if any does.
 */
export async function addFromFile(
  admitted: AdmittedCommand,
  lines: HolderEntry[],
  after: string | null,
): Promise<void> {
  const { parts } = admitted;
  const isInStep = async (): Promise<boolean> => {
    const { hold, run, shells } = admitted.state;
    return !hold && !run && shells.length === 0 && isStillAt(parts, await outsideEntries(parts).headOf(after));
  };
  if (await isInStep()) await admitted.unloadAgent();
  // An extension may have added entries as it shut down.
  if (!(await isInStep())) return addAsBranch(parts, lines);

  await admitted.commit(async () => {
    const outside = outsideEntries(parts);
    await outside.add(lines, undefined);
    const { facts, entries, preview } = outside;
    if (entries.length === 0) return undefined;
    return { entries, state: { ...facts, preview: admitted.state.preview ?? preview, interruption: null } };
  });
}

/** A notice is no reason to ask the owner, since merely loading the agent can add one. A takeover's notice is. */
function isStillAt({ stored }: Parts, head: string | null | undefined): boolean {
  for (const item of stored.recent.after(null).toReversed()) {
    if (item.id === head) return true;
    if (item.kind !== "notice" || item.code === "taken_over") return false;
  }
  return head === null;
}

export async function chooseBranch(admitted: AdmittedCommand, branch: "current" | "other"): Promise<void> {
  const moves = branch === "other" && admitted.state.otherBranch !== undefined;
  if (moves) await admitted.unloadAgent();
  await admitted.commit(async () => {
    const { otherBranch, paused } = admitted.state;
    const receipt = admitted.receipt();
    if (!moves || !otherBranch) return { state: { otherBranch: undefined }, receipt };

    const outside = outsideEntries(admitted.parts);
    await outside.moveTo(otherBranch.leaf);
    // A turn that could have been resumed is on the branch that is left.
    const rest = { interruption: null, paused: admitted.queue.length > 0 ? paused : null };
    return { entries: outside.entries, state: { ...outside.facts, ...rest, otherBranch: undefined }, receipt };
  });
}
