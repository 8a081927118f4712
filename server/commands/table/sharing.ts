/** Guests' links, and the owner's token. */

import { COMMANDS } from "../../../protocol/commands.ts";
import { audit } from "../../access/audit.ts";
import { assertNotLimited } from "../../access/member.ts";
import { acknowledged, audited, command } from "../define.ts";

export const SHARING = {
  share: command(COMMANDS.share, {
    role: "owner",
    routing: "ordered",
    run: audited(
      async (options, { tokens, command, base }) => ({ ...(await tokens.share(command, options)), base }),
      ({ session }, { link }) => ({ type: "link_made", text: `made the ${link.role}'s link ${link.id}`, session }),
    ),
  }),
  links: command(COMMANDS.links, {
    role: "owner",
    routing: "direct",
    bulky: true,
    run: (filter, { tokens, principal }) => tokens.links(filter, principal.nonAdmin?.scope),
  }),
  revoke: command(COMMANDS.revoke, {
    role: "owner",
    routing: "direct",
    run: audited(
      acknowledged(({ link }, { tokens, command, principal }) =>
        tokens.revoke(command, link, principal.nonAdmin?.scope),
      ),
      ({ link }) => ({ type: "link_revoked", text: `revoked the link ${link}` }),
    ),
  }),
  rotateToken: command(COMMANDS.rotateToken, {
    role: "admin",
    routing: "direct",
    async run(_, context) {
      assertNotLimited(context.principal.member);
      const token = await context.tokens.rotate();
      // Not awaited, since the caller's connection is about to close, and the answer has to be sent first.
      void audit(context, context.command, { type: "token_rotated", text: "replaced the owner token" });
      return { token };
    },
  }),
};
