/** `pier service install`. */

import type { Command } from "commander";
import { warn } from "../../../client/cli/terminal.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { Workspaces } from "../../../server/access/workspaces.ts";
import { resolveOptions, type ServerOptions } from "../../../server/options.ts";
import { invocationOf, SCRIPT } from "../invocation.ts";
import { LogFile } from "../log-file.ts";
import { waitFor } from "../processes.ts";
import { findAnyServer, findServer, greeting, ownerToken, STARTED_BY, stopTimeoutMs } from "../running.ts";
import { lastingNode, leftOut, serviceEnvironment } from "./environment.ts";
import { type Contents, readFiles, writeFiles } from "./files.ts";
import type { Manager, Service } from "./manager.ts";
import { requireManager } from "./managers.ts";
import { type Installed, readInstalled, recordFile, refuseForeignFile } from "./record.ts";

const START_MS = 2 * 60_000;

type Flags = ServerOptions & { workspace?: string[]; allowOrigin?: string[]; allowDomain?: string[] };

export async function installService(command: Command, requestedVariables: string[]): Promise<void> {
  const manager = requireManager();
  const service = await describeService(command, requestedVariables);
  const earlier = readInstalled();
  const files = filesFor(manager, service, earlier);
  refuseForeignFile(manager.file);
  const { active: wasActive } = await manager.state();
  refuseOtherServer(service.dataDir);

  const log = new LogFile(service.dataDir);
  log.prepare();
  const before = readFiles(files.keys());
  const timeoutMs = Math.max(service.stopTimeoutMs, earlier?.stopTimeoutMs ?? 0);
  try {
    writeFiles(files);
    await startAndWait(manager, service.dataDir, log, timeoutMs);
  } catch (error) {
    const outcome = await goBack(manager, before, wasActive, timeoutMs).catch(
      (second: unknown) => `Undoing the change failed too: ${messageOf(second)}`,
    );
    throw new Error(`${messageOf(error).replace(/\.?$/, ".")} ${outcome}`);
  }

  const address = findServer(service.dataDir)?.address;
  if (!address) throw new Error(`The service is installed, but its server is not ready. See ${log.path}.`);
  for (const warning of log.warnings()) warn(warning);
  process.stdout.write(greeting(address, ownerToken(service.dataDir, service.environment)));
  warn(`${earlier ? "updated" : "installed"} ${manager.file}; the server's log is ${log.path}`);
  await warnOfLimits(manager, service, earlier);
}

async function describeService(command: Command, requestedVariables: string[]): Promise<Service> {
  const { dataDir, args, secrets } = invocationOf(command);
  const node = lastingNode();
  const environment = { ...serviceEnvironment(node, requestedVariables), ...secrets, [STARTED_BY]: "service" };

  // Mistakes are looked for now, so that they do not interrupt a service that is running. This comes after the
  // environment has been copied, because it removes secrets from it.
  const { workspace, allowOrigin, allowDomain, ...flags } = command.optsWithGlobals<Flags>();
  const settings = resolveOptions({
    ...flags,
    workspaces: workspace,
    allowOrigins: allowOrigin,
    allowDomains: allowDomain,
    workers: true,
  });
  await Workspaces.open(settings.workspaces);

  return {
    command: [node, SCRIPT, ...args],
    // Not the current directory, which the service would then need for ever, even if it is no workspace.
    directory: settings.workspaces[0] ?? process.cwd(),
    environment,
    dataDir,
    logFile: new LogFile(dataDir).path,
    stopTimeoutMs: stopTimeoutMs(settings.graceMs),
  };
}

/** Every file to write, and those of the earlier service that are to go. */
function filesFor(manager: Manager, service: Service, earlier: Installed | undefined): Contents {
  const rendered = manager.render(service);
  const installed: Installed = {
    dataDir: service.dataDir,
    command: service.command,
    directory: service.directory,
    variables: Object.keys(service.environment),
    files: [...rendered.keys()],
    stopTimeoutMs: service.stopTimeoutMs,
  };
  const files: Contents = new Map(earlier?.files.map((path) => [path, undefined]));
  for (const [path, content] of rendered) files.set(path, content);
  return files.set(recordFile(), `${JSON.stringify(installed, null, 2)}\n`);
}

function refuseOtherServer(dataDir: string): void {
  const pid = findAnyServer(dataDir);
  if (pid === undefined || findServer(dataDir)?.startedBy === "service") return;
  throw new Error(`A Pier server is already running on ${dataDir}, as process ${pid}. End it first, with "pier stop".`);
}

/** Rejects if the server ends. A server that is merely slow is left to start, since it may be migrating its database. */
async function startAndWait(manager: Manager, dataDir: string, log: LogFile, timeoutMs: number): Promise<void> {
  await manager.start(timeoutMs);
  await waitFor(async () => {
    const server = findServer(dataDir);
    if (server?.startedBy === "service" && server.address) return true;
    if (!(await manager.state()).exited) return false;
    throw new Error(log.reason() ?? `${manager.name} could not start the server, and ${log.path} does not say why.`);
  }, START_MS);
}

/** Resolves with a sentence that says how things now stand. */
async function goBack(manager: Manager, before: Contents, wasActive: boolean, timeoutMs: number): Promise<string> {
  if (before.get(manager.file) === undefined) {
    await manager.remove(timeoutMs, () => writeFiles(before));
    return "The service was not installed.";
  }
  writeFiles(before);
  // Starting is also what makes the manager read the files again.
  await manager.start(timeoutMs);
  if (!wasActive) await manager.stop(timeoutMs);
  return "The service keeps its earlier settings.";
}

async function warnOfLimits(manager: Manager, { environment }: Service, earlier: Installed | undefined): Promise<void> {
  const dropped = earlier?.variables.filter((name) => !(name in environment)) ?? [];
  if (dropped.length > 0) warn(`the service no longer has these variables: ${dropped.join(", ")}`);

  const missing = leftOut(environment);
  if (missing.length > 0) {
    warn(`the service does not have these variables of this shell: ${missing.join(", ")}`);
    warn(`to give it one, install again with the same flags and --env ${missing[0]}`);
  }
  if (SCRIPT.includes("/_npx/"))
    warn("this Pier is in npx's cache, which npm may clear. Install it, and do this again");

  const limitation = await manager.limitation();
  if (limitation) warn(limitation);
}
