/** `pier pair` and `pier devices`. */

import { styleText } from "node:util";
import { renderUnicodeCompact } from "uqr";
import { pairingAdvice } from "../../protocol/reach.ts";
import type { Pier } from "../index.ts";
import { deviceId } from "./ids.ts";
import { localTime, oneLine, warn } from "./terminal.ts";

/** Writes only the link to stdout. Everything else goes to stderr. */
export async function printPairingLink(pier: Pier): Promise<void> {
  const { url, expiresAt } = await pier.devices.offer();
  // The colours are fixed, since a light theme would invert the code, and not every camera reads that.
  for (const line of renderUnicodeCompact(url, { border: 2 }).split("\n")) {
    process.stderr.write(`${styleText(["whiteBright", "bgBlack"], line, { stream: process.stderr })}\n`);
  }
  process.stdout.write(`${url}\n`);
  warn(`open this link on the device. It works once, until ${localTime(expiresAt)}, and gives the owner's rights`);
  const advice = pairingAdvice(url);
  if (advice) warn(advice);
}

export async function listDevices(pier: Pier): Promise<void> {
  const { devices } = await pier.devices.list();
  if (devices.length === 0) process.stderr.write("No devices. Pair one with: pier pair\n");
  for (const { id, name, usedAt } of devices) {
    process.stdout.write(`${id}  last used ${localTime(usedAt)}  ${oneLine(name)}\n`);
  }
}

export async function signOutDevice(pier: Pier, id: string): Promise<void> {
  await pier.devices.signOut(await deviceId(pier, id));
}
