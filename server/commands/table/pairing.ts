/** The owner's devices. These commands stay on the caller's node, since only it knows which token the caller used. */

import { COMMANDS } from "../../../protocol/commands.ts";
import { acknowledged, command } from "../define.ts";

export const PAIRING = {
  pair: command(COMMANDS.pair, {
    role: "owner",
    routing: "local",
    run: async (_, { tokens, principal, base, networkBase = null }) => ({
      ...(await tokens.devices.offer(principal)),
      base,
      networkBase,
    }),
  }),
  devices: command(COMMANDS.devices, {
    role: "owner",
    routing: "local",
    run: async (_, { tokens, principal }) => ({
      devices: await tokens.devices.list(),
      current: principal.owner?.device?.id ?? null,
    }),
  }),
  signOutDevice: command(COMMANDS.signOutDevice, {
    role: "owner",
    routing: "local",
    run: acknowledged(async ({ device }, { tokens, principal }) => {
      const id = device ?? principal.owner?.device?.id;
      if (id !== undefined) await tokens.signOutDevice(id);
    }),
  }),
};
