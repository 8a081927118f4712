/** A session's worktree. `create` and `fork` make one. */

import { COMMANDS } from "../../../protocol/commands.ts";
import { command, inWorkflow } from "../define.ts";

export const making = () => import("../../workflow/worktrees/making.ts");
const removing = () => import("../../workflow/worktrees/removing.ts");

export const WORKTREES = {
  branches: command(COMMANDS.branches, { role: "owner", routing: "direct", run: inWorkflow(making, "branches") }),
  worktree: command(COMMANDS.worktree, { role: "owner", routing: "direct", run: inWorkflow(removing, "status") }),
  removeWorktree: command(COMMANDS.removeWorktree, {
    role: "owner",
    routing: "ordered",
    run: inWorkflow(removing, "remove"),
  }),
  restoreWorktree: command(COMMANDS.restoreWorktree, {
    role: "owner",
    routing: "ordered",
    run: inWorkflow(removing, "restore"),
  }),
};
