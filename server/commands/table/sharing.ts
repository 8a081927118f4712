/** Guests' links, and the owner's token. */

import { COMMANDS } from "../../../protocol/commands.ts";
import { acknowledged, command } from "../define.ts";

export const SHARING = {
  share: command(COMMANDS.share, {
    role: "owner",
    routing: "ordered",
    run: async (options, { tokens, command, base }) => ({ ...(await tokens.share(command, options)), base }),
  }),
  links: command(COMMANDS.links, {
    role: "owner",
    routing: "direct",
    bulky: true,
    run: (filter, { tokens }) => tokens.links(filter),
  }),
  revoke: command(COMMANDS.revoke, {
    role: "owner",
    routing: "direct",
    run: acknowledged(({ link }, { tokens, command }) => tokens.revoke(command, link)),
  }),
  rotateToken: command(COMMANDS.rotateToken, {
    role: "owner",
    routing: "direct",
    run: async (_, { tokens }) => ({ token: await tokens.rotate() }),
  }),
};
