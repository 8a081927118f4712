/** `pier pair` and `pier devices`. */

import { styleText } from "node:util";
import { renderUnicodeCompact } from "uqr";
import { pairingAdvice } from "../../protocol/reach.ts";
import type { Device, Pier } from "../index.ts";
import { deviceId, findUser } from "./ids.ts";
import { localTime, oneLine, warn } from "./terminal.ts";

/** Writes only the link to stdout. Everything else goes to stderr. */
export async function printPairingLink(pier: Pier): Promise<void> {
  const { url, expiresAt } = await pier.devices.offer();
  // The colours are fixed, since a light theme would invert the code, and not every camera reads that.
  for (const line of renderUnicodeCompact(url, { border: 2 }).split("\n")) {
    process.stderr.write(`${styleText(["whiteBright", "bgBlack"], line, { stream: process.stderr })}\n`);
  }
  process.stdout.write(`${url}\n`);
  warn(
    `open this link on the device. It works once, until ${localTime(expiresAt)}, and gives ${pier.access.user ? "your" : "the owner's"} rights`,
  );
  const advice = pairingAdvice(url);
  if (advice) warn(advice);
}

/** @param name Whose devices, if not the caller's. */
export async function listDevices(pier: Pier, name: string | undefined): Promise<void> {
  const { devices } = await pier.devices.list(await userNamed(pier, name));
  if (devices.length === 0) process.stderr.write("No devices. Pair one with: pier pair\n");
  for (const device of devices) {
    const columns = [device.id, `last used ${localTime(device.usedAt)}`, oneLine(device.name), ...limitsOf(device)];
    process.stdout.write(`${columns.join("  ")}\n`);
  }
}

export async function signOutDevice(pier: Pier, id: string, name: string | undefined): Promise<void> {
  await pier.devices.signOut(await deviceId(pier, id, await userNamed(pier, name)));
}

function limitsOf({ token }: Device): string[] {
  if (!token) return [];
  const until = token.expiresAt === null ? "" : `, until ${localTime(token.expiresAt)}`;
  return [`(a token${token.workspace === null ? "" : ` for ${oneLine(token.workspace)}`}${until})`];
}

async function userNamed(pier: Pier, name: string | undefined): Promise<string | undefined> {
  return name === undefined ? undefined : findUser(await pier.team.people(), name).id;
}
