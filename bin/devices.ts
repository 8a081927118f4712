/** `pier pair` and `pier devices`. Their code is loaded only when they are used. */

import type { Command } from "commander";
import { withServer } from "../client/cli/locate.ts";

export function addDeviceCommands(program: Command): void {
  program
    .command("pair")
    .description("print a link and its QR code, which sign one phone or browser in")
    .action(async () => {
      const { printPairingLink } = await import("../client/cli/devices.ts");
      await withServer(program.opts(), printPairingLink);
    });

  program
    .command("devices")
    .description("list the paired devices and named tokens")
    .option("--user <name>", "for an admin: that person's")
    .option("--sign-out <id>", "end this one's token instead")
    .action(async ({ signOut, user }: { signOut?: string; user?: string }) => {
      const { listDevices, signOutDevice } = await import("../client/cli/devices.ts");
      await withServer(program.opts(), (pier) =>
        signOut === undefined ? listDevices(pier, user) : signOutDevice(pier, signOut, user),
      );
    });
}
