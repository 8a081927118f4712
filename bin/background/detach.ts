/** `pier serve --detach`. */

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import type { Command } from "commander";
import { warn } from "../../client/cli/terminal.ts";
import { type Invocation, invocationOf, SCRIPT } from "./invocation.ts";
import { LogFile } from "./log-file.ts";
import { waitFor } from "./processes.ts";
import { findAnyServer, findServer, greeting, ownerToken, STARTED_BY } from "./running.ts";

const SLOW_START_MS = 15_000;

export async function detach(command: Command): Promise<void> {
  // Windows does not say which process has a file open, so the wait for the server would never end.
  if (process.platform === "win32") throw new Error('--detach does not work on Windows. Use "pier serve" without it.');
  const invocation = invocationOf(command);
  const { dataDir } = invocation;
  refuseSecondServer(dataDir);

  const log = new LogFile(dataDir);
  log.prepare();
  const child = startServer(invocation, log);
  await once(child, "spawn");
  child.unref();
  // Somebody who interrupts the wait does not expect a server to appear afterwards.
  for (const signal of ["SIGINT", "SIGTERM"] as const) process.once(signal, () => child.kill(signal));

  const readyAt = () => {
    const server = findServer(dataDir);
    return server?.pid === child.pid ? server?.address : undefined;
  };
  const isSettled = (): boolean => child.exitCode !== null || child.signalCode !== null || readyAt() !== undefined;
  if (!(await waitFor(isSettled, SLOW_START_MS))) {
    warn(`the server is still starting; its log is ${log.path}`);
    await waitFor(isSettled, Number.POSITIVE_INFINITY);
  }

  const address = readyAt();
  if (!address) {
    const how = child.signalCode ?? `status ${child.exitCode}`;
    throw new Error(log.reason() ?? `The server ended with ${how} before it was ready. See ${log.path}.`);
  }
  for (const warning of log.warnings()) warn(warning);
  process.stdout.write(greeting(address, ownerToken(dataDir, process.env)));
  warn(`running in the background as process ${child.pid}, with its log in ${log.path}. To end it: pier stop`);
}

function refuseSecondServer(dataDir: string): void {
  const pid = findAnyServer(dataDir);
  if (pid === undefined) return;
  const address = findServer(dataDir)?.address;
  const where = address ? `, at ${address.url}` : "";
  const advice = '"pier token" prints its link, and "pier stop" ends it.';
  throw new Error(`A Pier server is already running on ${dataDir}, as process ${pid}${where}. ${advice}`);
}

/** Node's own flags are not passed on. They can include `scripts/tether.js`, which ends a process with its launcher. */
function startServer({ args, secrets }: Invocation, log: LogFile): ChildProcess {
  const output = openSync(log.path, "a");
  try {
    return spawn(process.execPath, [SCRIPT, ...args], {
      // A session of its own, so that neither Ctrl+C nor the closing of the terminal reaches it.
      detached: true,
      stdio: ["ignore", output, output],
      env: { ...process.env, ...secrets, [STARTED_BY]: "detach" },
    });
  } finally {
    closeSync(output);
  }
}
