/** The commands that give the agent work other than a prompt: compacting, moving to another branch, and `!`. */

import { PierError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { ShellCommand } from "../../common/entries.ts";
import { busy } from "../../common/errors.ts";
import { newId } from "../../common/ids.ts";
import type { Chore } from "../../common/work.ts";
import { findItem } from "../queries/history.ts";
import { newRun } from "../run/transitions.ts";
import type { AdmittedCommand } from "./admission.ts";
import { checkLength } from "./prompt-checks.ts";

/** Starts a run that compacts or navigates, and returns the run's id. A paused queue stays paused. */
export async function startChore(admitted: AdmittedCommand, chore: Chore): Promise<string> {
  const { deps, runner } = admitted.parts;
  if (chore.type === "navigate") await findItem(deps.store, admitted.id, chore.item);
  if (chore.type === "navigate" && runner.handle?.lacksBranch) await admitted.unloadAgent();
  const run = newRun(chore);
  await admitted.commitWithAgent((_scheduler, handle) => {
    // Navigating during a shell command would leave the command's result behind on the old branch.
    if (runner.run || (chore.type === "navigate" && handle.runningShell)) throw busy();
    if (admitted.capReached && (chore.type === "compact" || chore.summarize)) throw admitted.capReached;
    // A person who moves between branches has chosen one.
    const state = chore.type === "navigate" ? { run, otherBranch: undefined } : { run };
    return { state, receipt: admitted.receipt(run.id) };
  });
  return run.id;
}

/** Stores a shell command, starts it, and returns the id of its live item. */
export async function startShell(admitted: AdmittedCommand, shell: ShellCommand, setsUp = false): Promise<string> {
  if (shell.command.trim() === "") throw new PierError("invalid_request", "The shell command is empty.");
  checkLength(shell.command);
  const id = newId();
  const { deps, stored, directory } = admitted.parts;
  stored.assertNotHeld();
  await deps.directoryHooks.beforeShell(stored, await directory.check());
  await admitted.commitWithAgent((_scheduler, handle) => {
    if (admitted.state.run?.task.type === "navigate") throw busy();
    if (handle.runningShell) throw new PierError("busy", "A shell command is running. Wait, or stop it first.");
    if (admitted.state.shells.length >= LIMITS.shells) {
      throw new PierError("busy", `${LIMITS.shells} shell commands can be run during one run. Wait for it to end.`);
    }
    return { openCalls: [{ id, position: 0, result: null, shell }], receipt: admitted.receipt(id) };
  });
  // If the agent was abandoned during the write, recovery closes the call.
  admitted.parts.runner.handle?.startShell(id, shell, setsUp);
  return id;
}
