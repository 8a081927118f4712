/** Sessions in the real sandbox. */

import { onTestFinished, test } from "vitest";
import { SUPERVISOR } from "../../server/sandbox/policy.ts";
import { CHILD_OPTIONS } from "./bundles/setup.ts";
import { startProject } from "./projects.ts";
import { findProgram } from "./services/programs.ts";

export const HAS_SANDBOX = ["bubblewrap", "socat", "ripgrep"].every((program) => findProgram(program));

export const sandboxTest = test.runIf(HAS_SANDBOX);

/** Runs a server without privileges. As root, it becomes another user who owns root's files, and has no other power. */
export const AS_ORDINARY_USER = process.getuid() === 0 ? ["unshare", "--map-user=1000", "--map-group=1000"] : [];

/** A sandbox inherits no `NODE_OPTIONS`. For one test, this gives the bundles to those of servers in this process. */
export function bundleSandboxes() {
  if (!CHILD_OPTIONS) return;
  const prefix = ["env", `NODE_OPTIONS=${CHILD_OPTIONS}`];
  SUPERVISOR.unshift(...prefix);
  onTestFinished(() => void SUPERVISOR.splice(0, prefix.length));
}

export async function startSandbox(files, options) {
  const project = await startProject(files, { workers: true, ...options });
  const session = await project.client.create({ sandbox: true });
  return { ...project, session, clone: session.snapshot.sandbox.root };
}
