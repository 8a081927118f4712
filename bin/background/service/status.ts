/** `pier service status`. It prints no token, and no variable's value. */

import { existsSync } from "node:fs";
import { inert, warn } from "../../../client/cli/terminal.ts";
import { singleQuoted } from "../../../local/quote.ts";
import { LogFile } from "../log-file.ts";
import { findServer, STARTED_BY } from "../running.ts";
import type { Manager, State } from "./manager.ts";
import { requireManager } from "./managers.ts";
import { readInstalled, refuseForeignFile } from "./record.ts";

export async function printStatus(): Promise<void> {
  const manager = requireManager();
  refuseForeignFile(manager.file);
  const installed = readInstalled();
  if (!installed || !existsSync(manager.file)) {
    process.stdout.write("The service is not installed. To install it: pier service install\n");
    process.exitCode = 1;
    return;
  }

  const state = await manager.state();
  const server = findServer(installed.dataDir);
  const address = server?.startedBy === "service" ? server.address : undefined;
  const log = new LogFile(installed.dataDir);
  const lines = [
    address ? `The service is running, as process ${server?.pid}, at ${address.url}` : whyNotRunning(manager, state),
    `File:       ${manager.file}`,
    `Command:    ${installed.command.map(quoteForShell).join(" ")}`,
    `Directory:  ${installed.directory}`,
    `Variables:  ${installed.variables.filter((name) => name !== STARTED_BY).join(", ")}`,
    `Log:        ${log.path}`,
  ];
  if (!address && state.active) lines.push("", "The log ends with:", ...log.lastLines());
  process.stdout.write(`${inert(lines.join("\n"))}\n`);

  const [node = "", script = ""] = installed.command;
  for (const path of [node, script, installed.directory, ...installed.files]) {
    if (!existsSync(path))
      warn(`${path} no longer exists, so the service cannot start. Run "pier service install" again`);
  }
  const limitation = await manager.limitation();
  if (limitation) warn(limitation);
  if (!address) process.exitCode = 1;
}

function whyNotRunning(manager: Manager, { active, exited }: State): string {
  if (!active) return `The service is stopped. To start it: ${manager.startCommand}`;
  return exited ? `The server has ended, and ${manager.name} will start it again.` : "The service is starting.";
}

function quoteForShell(word: string): string {
  return /^[\w/.:=@+,-]+$/.test(word) ? word : singleQuoted(word);
}
