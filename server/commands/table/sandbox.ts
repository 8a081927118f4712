/** A session's sandbox. */

import { COMMANDS } from "../../../protocol/commands.ts";
import { command } from "../define.ts";

export const SANDBOX = {
  sandboxRules: command(COMMANDS.sandboxRules, {
    role: "owner",
    routing: "local",
    run: async (_, { sandboxRules }) => sandboxRules,
  }),
  sandbox: command(COMMANDS.sandbox, {
    role: "owner",
    routing: "ordered",
    run: async (params, { sandboxes, command }) => ({ revision: await (await sandboxes()).move(params, command) }),
  }),
  allowDomain: command(COMMANDS.allowDomain, {
    role: "owner",
    routing: "ordered",
    run: async (params, { sandboxes, command }) => ({
      revision: await (await sandboxes()).allowDomain(params, command),
    }),
  }),
  // Not "ordered", since a slow push must not hold up the session's other commands.
  takeOut: command(COMMANDS.takeOut, {
    role: "owner",
    routing: "direct",
    run: async (params, { sandboxes, command }) => (await sandboxes()).takeOut(params, command),
  }),
};
