/** People's devices. These commands stay on the caller's node, since only it knows which token the caller used. */

import { COMMANDS } from "../../../protocol/commands.ts";
import { audit } from "../../access/audit.ts";
import { acknowledged, command } from "../define.ts";

export const PAIRING = {
  pair: command(COMMANDS.pair, {
    role: "owner",
    routing: "local",
    async run(_, { tokens, accounts, principal, base, networkBase = null }) {
      const { member } = principal;
      const offer = member ? (await accounts.load()).signIns.offer(member) : tokens.devices.offer(principal);
      return { ...(await offer), base, networkBase };
    },
  }),
  devices: command(COMMANDS.devices, {
    role: "owner",
    routing: "local",
    async run({ user }, { tokens, accounts, principal }) {
      const ofAccount = user !== undefined || principal.member;
      const devices = ofAccount ? (await accounts.load()).signIns.list(principal, user) : tokens.devices.list();
      return { devices: await devices, current: principal.device?.id ?? null };
    },
  }),
  signOutDevice: command(COMMANDS.signOutDevice, {
    role: "owner",
    routing: "local",
    run: acknowledged(async ({ device: named }, context) => {
      const { tokens, accounts, principal, store, command } = context;
      // A browser that was signed in with a script's token must not end that token by signing out.
      const id = named ?? (principal.member?.device?.isNamedToken ? undefined : principal.device?.id);
      const [found] = id === undefined ? [] : await store.findDevices({ ids: [id] });
      if (!found) return;
      if (principal.nonAdmin && !(await accounts.load()).signIns.maySignOut(principal.nonAdmin, found)) return;
      await tokens.signOutDevice(found.device.id);
      accounts.recheckSoon();
      // Not awaited, since the caller's own connection may be about to close.
      void audit(context, command, { type: "signed_out", text: `signed out ${found.device.name}` });
    }),
  }),
};
