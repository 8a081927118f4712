/** A session's sandbox. */

import { COMMANDS } from "../../../protocol/commands.ts";
import { assertCan } from "../../access/can.ts";
import { tidyLabel } from "../../access/principal.ts";
import { audited, command } from "../define.ts";
import { needsSandbox } from "../member-limits.ts";

export const SANDBOX = {
  sandboxRules: command(COMMANDS.sandboxRules, {
    role: "owner",
    routing: "local",
    run: async (_, context) => ({ ...context.sandboxRules, required: needsSandbox(context) }),
  }),
  sandbox: command(COMMANDS.sandbox, {
    role: "owner",
    routing: "ordered",
    async run(params, { sandboxes, command, principal }) {
      return { revision: await (await sandboxes()).move(params, command, principal.nonAdmin?.directories) };
    },
  }),
  allowDomain: command(COMMANDS.allowDomain, {
    role: "admin",
    routing: "ordered",
    run: audited(
      async (params, { sandboxes, command }) => ({ revision: await (await sandboxes()).allowDomain(params, command) }),
      ({ session, domain, allow }) => {
        const text = `${allow ? "allowed" : "no longer allows"} a sandbox to reach ${tidyLabel(domain)}`;
        return { type: "domain_allowed", text, session };
      },
    ),
  }),
  // Not "ordered", since a slow push must not hold up the session's other commands.
  takeOut: command(COMMANDS.takeOut, {
    role: "owner",
    directAccess: true,
    routing: "direct",
    async run(params, { sandboxes, command, principal }) {
      // A push uses the git credentials of the server's user.
      if (params.push) assertCan(principal, { role: "trusted" }, params.session);
      return (await sandboxes()).takeOut(params, command);
    },
  }),
};
