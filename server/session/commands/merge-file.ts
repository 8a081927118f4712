import type { Addition } from "../../common/port/to-agent.ts";
import type { SessionFile } from "../port/jobs.ts";
import type { AdmittedCommand } from "./admission.ts";

/** Stores the entries of an imported file that the session does not have yet. */
export async function mergeFile(admitted: AdmittedCommand, file: SessionFile): Promise<Addition> {
  const compare = (): Promise<Addition> =>
    file.beyond({ id: admitted.id, facts: admitted.state }, admitted.interrupted);
  const before = admitted.state;
  let addition = await compare();
  if (addition.added === 0) return addition;

  await admitted.unloadAgent();
  // The agent may have added entries since the comparison began, or while it was being unloaded.
  if (admitted.state !== before) addition = await compare();
  const { facts, entries, preview } = addition;
  const state = {
    ...facts,
    preview: before.preview ?? preview,
    interruption: null,
    otherBranch: undefined,
  };
  await admitted.commit(() => ({ state, entries }));
  return addition;
}
