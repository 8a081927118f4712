/** Web Push. A subscription belongs to the caller's own token, which only the caller's node knows. */

import { COMMANDS } from "../../../protocol/commands.ts";
import { acknowledged, command, watcher } from "../define.ts";

export const NOTIFYING = {
  pushKey: command(COMMANDS.pushKey, {
    role: "viewer",
    routing: "local",
    run: async (_, { push }) => ({ publicKey: await (await push()).publicKey() }),
  }),
  subscribe: command(COMMANDS.subscribe, {
    role: "viewer",
    routing: "local",
    // Each is a write, so a connection's requests take turns.
    bulky: true,
    run: acknowledged(async (subscription, { push, principal }) => (await push()).subscribe(principal, subscription)),
  }),
  unsubscribe: command(COMMANDS.unsubscribe, {
    role: "viewer",
    routing: "local",
    bulky: true,
    run: acknowledged(async ({ endpoint }, { push, principal }) => (await push()).unsubscribe(principal, endpoint)),
  }),
  looking: command(COMMANDS.looking, {
    role: "viewer",
    routing: "local",
    run: acknowledged(({ session, looking }, context) => {
      const { principal } = context;
      // A host app's user has no subscription, and must not be taken for the owner.
      if (!principal.owner && !principal.link && !principal.member) return;
      const person = principal.link?.id ?? principal.member?.user.id ?? null;
      context.looking.report({ session, person, client: watcher(context).id, looking });
    }),
  }),
};
