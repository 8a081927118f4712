/** The commands that act on the caller's own socket. */

import { COMMANDS } from "../../../protocol/commands.ts";
import { acknowledged, command, watcher } from "../define.ts";

export const CONNECTION = {
  attach: command(COMMANDS.attach, {
    role: "viewer",
    routing: "local",
    async run({ session, head }, context) {
      const { role, user } = context.principal.access;
      const revision = await watcher(context).attach(session, head ?? null, role);
      return user ? { revision, role } : { revision };
    },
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
