/** Reviewing what has changed in a session's directory, and committing and pushing it. */

import { COMMANDS } from "../../../protocol/commands.ts";
import { command, inWorkflow, onFiles } from "../define.ts";

const publishing = () => import("../../workflow/publishing.ts");

export const REVIEW = {
  changes: command(COMMANDS.changes, {
    role: "driver",
    directAccess: true,
    routing: "direct",
    bulky: true,
    run: onFiles("changes"),
  }),
  diff: command(COMMANDS.diff, {
    role: "driver",
    directAccess: true,
    routing: "direct",
    bulky: true,
    run: onFiles("diff"),
  }),
  branch: command(COMMANDS.branch, {
    role: "driver",
    directAccess: true,
    routing: "direct",
    run: inWorkflow(publishing, "branch"),
  }),
  // These two are not "ordered", since a slow hook must not hold up the session's other commands.
  commit: command(COMMANDS.commit, {
    role: "driver",
    directAccess: true,
    routing: "direct",
    run: inWorkflow(publishing, "commit"),
  }),
  push: command(COMMANDS.push, {
    role: "driver",
    directAccess: true,
    routing: "direct",
    run: inWorkflow(publishing, "push"),
  }),
};
