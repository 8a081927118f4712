/** The commands that change how a session is set up. */

import type { ThinkingLevel } from "../../../protocol/snapshot.ts";
import type { Adjustment } from "../../common/port/pi-rpc.ts";
import { notInSandbox } from "../../common/sandbox.ts";
import type { SessionState } from "../../common/state.ts";
import type { Tuning } from "../../common/work.ts";
import { rememberTrust } from "../port/jobs.ts";
import type { AdmittedCommand } from "./admission.ts";
import { tidyName } from "./prompt-checks.ts";

/** Stores a setting that only Pier uses, and that pi need not be told of. */
export function choose(admitted: AdmittedCommand, state: Partial<SessionState>): Promise<void> {
  return admitted.commit(() => ({ state, receipt: admitted.receipt() }));
}

export async function setModel(admitted: AdmittedCommand, name: string): Promise<void> {
  const handle = await admitted.loadAgent();
  await handle.changeSetting(admitted.receipt(), (tag) => handle.request("setModel", { name, tag }));
}

export async function setThinkingLevel(admitted: AdmittedCommand, level: ThinkingLevel): Promise<void> {
  const handle = await admitted.loadAgent();
  await handle.changeSetting(admitted.receipt(), (tag) => handle.request("setThinkingLevel", { level, tag }));
}

/** Resolves with pi's answer. */
export async function adjust(admitted: AdmittedCommand, adjustment: Adjustment): Promise<string> {
  const handle = await admitted.loadAgent();
  const answer = await handle.request("adjust", { adjustment });
  await admitted.parts.live.events.delivered();
  return answer;
}

export async function tune(admitted: AdmittedCommand, changes: Tuning): Promise<void> {
  await admitted.commit(() => ({ state: { tuning: { ...admitted.state.tuning, ...changes } } }));
  admitted.parts.runner.handle?.notify({ type: "tune", tuning: changes });
}

export async function rename(admitted: AdmittedCommand, name: string): Promise<void> {
  await admitted.append([{ type: "name", name: tidyName(name) }], () => ({ receipt: admitted.receipt() }));
  await admitted.parts.live.events.delivered();
}

export async function setDirectory(admitted: AdmittedCommand, path: string): Promise<void> {
  const { stored, deps, directory } = admitted.parts;
  if (stored.state.sandbox) throw notInSandbox("The directory cannot be changed");
  const cwd = await directory.allowed.resolve(path);
  const moves = cwd !== stored.session.cwd;
  if (moves) await admitted.unloadAgent();
  // Trust was given to the old directory, and does not move with the session.
  const state = moves ? { trusted: null, worktree: deps.directories.worktreeOf(cwd) } : {};
  await admitted.commit(() => ({ cwd, receipt: admitted.receipt(), state }));
  await directory.refresh();
}

export async function setTrust(admitted: AdmittedCommand, trusted: boolean, remember: boolean): Promise<void> {
  const { stored, deps, directory } = admitted.parts;
  stored.assertNotHeld();
  if (stored.state.sandbox) throw notInSandbox("There is no trust to give");
  await directory.check();
  await admitted.unloadAgent();
  if (remember) await rememberTrust(deps, stored.session.cwd, trusted, admitted.interrupted);
  // If pi remembers the trust, the session stores no copy, so that withdrawing trust in pi also takes effect here.
  await choose(admitted, { trusted: remember && trusted ? null : trusted });
  await directory.refresh();
}

/** Reads pi's settings, extensions and skills again. */
export async function reload(admitted: AdmittedCommand): Promise<void> {
  await admitted.unloadAgent();
  // Waits for the whole load, so that the answer comes with any errors of the extensions.
  await admitted.loadAgent();
  await admitted.commit(() => ({ receipt: admitted.receipt() }));
}
