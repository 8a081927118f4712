/** A session's worktree. `create` and `fork` make one. */

import { COMMANDS } from "../../../protocol/commands.ts";
import { command, inWorkflow } from "../define.ts";

export const making = () => import("../../workflow/worktrees/making.ts");
const removing = () => import("../../workflow/worktrees/removing.ts");

export const WORKTREES = {
  branches: command(COMMANDS.branches, {
    role: "trusted",
    directAccess: true,
    routing: "direct",
    run: async ({ cwd }, { directories }) => (await making()).listBranches(await directories.resolve(cwd)),
  }),
  worktree: command(COMMANDS.worktree, {
    role: "trusted",
    directAccess: true,
    routing: "direct",
    run: inWorkflow(removing, "status"),
  }),
  removeWorktree: command(COMMANDS.removeWorktree, {
    role: "trusted",
    directAccess: true,
    routing: "ordered",
    run: inWorkflow(removing, "remove"),
  }),
  restoreWorktree: command(COMMANDS.restoreWorktree, {
    role: "trusted",
    directAccess: true,
    routing: "ordered",
    run: inWorkflow(removing, "restore"),
  }),
};
