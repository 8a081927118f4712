/** The commands that act on the caller's own socket. */

import { COMMANDS } from "../../../protocol/commands.ts";
import { acknowledged, command, watcher } from "../define.ts";

export const CONNECTION = {
  attach: command(COMMANDS.attach, {
    role: "viewer",
    routing: "local",
    run: async ({ session, head }, context) => ({ revision: await watcher(context).attach(session, head ?? null) }),
  }),
  detach: command(COMMANDS.detach, {
    role: "viewer",
    routing: "local",
    run: acknowledged(({ session }, context) => watcher(context).detach(session)),
  }),
  watchList: command(COMMANDS.watchList, {
    role: "viewer",
    routing: "local",
    run: acknowledged(({ watch }, context) => watcher(context).watchList(watch)),
  }),
  setName: command(COMMANDS.setName, {
    role: "viewer",
    routing: "local",
    run: acknowledged(({ name }, context) => watcher(context).setName(name)),
  }),
  typing: command(COMMANDS.typing, {
    role: "driver",
    routing: "local",
    run: acknowledged(({ session, typing }, context) => watcher(context).setTyping(session, typing)),
  }),
};
