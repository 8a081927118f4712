/** The list of workspaces. */

import { COMMANDS } from "../../../protocol/commands.ts";
import { acknowledged, command } from "../define.ts";

const editing = () => import("../../access/workspace-editing.ts");

export const WORKSPACES = {
  workspaces: command(COMMANDS.workspaces, {
    role: "owner",
    routing: "direct",
    bulky: true,
    async run(_, { workspaces, directories, principal }) {
      await workspaces.reload();
      return { workspaces: await directories.list(), editable: workspaces.editable && !principal.nonAdmin };
    },
  }),
  addWorkspace: command(COMMANDS.addWorkspace, {
    role: "admin",
    routing: "direct",
    run: async ({ path }, context) => ({ path: await (await editing()).addWorkspace(path, context) }),
  }),
  removeWorkspace: command(COMMANDS.removeWorkspace, {
    role: "admin",
    routing: "direct",
    run: acknowledged(async ({ path }, context) => (await editing()).removeWorkspace(path, context)),
  }),
};
