/** `pier stop`. */

import { dataDirOf, type ServerLocation, serverIsLocal } from "../../client/cli/locate.ts";
import { warn } from "../../client/cli/terminal.ts";
import { hasEnded, waitFor } from "./processes.ts";
import { findAnyServer, findServer, isLocked, type ServerProcess, stopTimeoutMs } from "./running.ts";
import { findManager } from "./service/managers.ts";
import { readInstalled, servesDirectory } from "./service/record.ts";

/** How long a server that holds the directory gets to write down its process id. */
const STARTING_MS = 10_000;
const QUIET_MS = 1000;
const KILL_MS = 5000;

export async function stop(where: ServerLocation): Promise<void> {
  if (!serverIsLocal() && where.dataDir === undefined) {
    throw new Error('PIER_URL is set, but "pier stop" works only on this machine. Unset it, or give --data-dir.');
  }
  const dataDir = dataDirOf(where);
  // The service goes first, since it would take the directory as soon as any other server let go of it.
  const stoppedService = await stopService(dataDir);

  const server = await findStoppable(dataDir);
  if (server) await end(server, dataDir);
  if (server || stoppedService) process.stdout.write("Pier has stopped.\n");
  else process.stdout.write(`No Pier server is running on ${dataDir}.\n`);
}

/** A signal would not do, since the manager would start the server again. Resolves with whether it had to be stopped. */
async function stopService(dataDir: string): Promise<boolean> {
  const installed = readInstalled();
  const manager = findManager();
  if (!manager || !installed || !servesDirectory(installed, dataDir)) return false;

  const isActive = await manager.state().then(
    ({ active }) => active,
    (error: unknown) => {
      // A manager that cannot be reached matters only if this server is its own.
      if (findServer(dataDir)?.startedBy === "service") throw error;
      return false;
    },
  );
  if (!isActive) return false;
  await manager.stop(installed.stopTimeoutMs);
  warn(`the service starts again at your next login, or with: ${manager.startCommand}`);
  warn("to remove it: pier service uninstall");
  return true;
}

async function findStoppable(dataDir: string): Promise<ServerProcess | undefined> {
  const isKnown = await waitFor(() => findAnyServer(dataDir) !== undefined || !isLocked(dataDir), STARTING_MS);
  if (!isKnown) {
    const who = "a server that is slow to start, another user's, one in a container, or pier migrate";
    throw new Error(`${dataDir} is in use by a process that cannot be identified from here. It may be ${who}.`);
  }

  const server = findServer(dataDir);
  const pid = server?.pid ?? findAnyServer(dataDir);
  if (pid === undefined) return undefined;
  if (!server) {
    const what = "a program that embeds Pier, or an older release";
    throw new Error(`The server on ${dataDir} is process ${pid}, which is ${what}. Stop it as you started it.`);
  }
  if (server.startedBy === "systemd" || server.startedBy === "service") {
    const command = server.unit ? `"systemctl stop ${server.unit}", with --user for a user's unit` : "that manager";
    throw new Error(`A service manager runs this server, and would start it again. Stop it with ${command}.`);
  }
  return server;
}

async function end({ pid, graceMs }: ServerProcess, dataDir: string): Promise<void> {
  const ended = (): boolean => hasEnded(pid);
  signal(pid, "SIGTERM");
  if (await waitFor(ended, QUIET_MS)) return;

  warn(`waiting for the server, whose runs get ${Math.ceil(graceMs / 1000)}s to finish`);
  if (await waitFor(ended, stopTimeoutMs(graceMs))) return;

  if (findServer(dataDir)?.pid !== pid) return;
  warn("the server did not end by itself, so it is being killed");
  signal(pid, "SIGKILL");
  if (!(await waitFor(ended, KILL_MS))) throw new Error(`Process ${pid} has not ended, even after SIGKILL.`);
}

function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch (error) {
    // It may have ended by itself just now.
    if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
  }
}
