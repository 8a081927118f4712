/** Servers that outlive the command that started them, and stand-ins for the service managers. */

import { chmodSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { isRunning, launch, PIER } from "./command.ts";
import { put, ROOT, temporaryDirectory } from "./files.ts";

export const PYTHON = "/usr/bin/python3";

export const defaultDataDir = () => join(process.env.HOME, ".pier");

export const readJson = (file) => JSON.parse(readFileSync(file, "utf8"));

export const serverPid = (dataDir = defaultDataDir()) => readJson(join(dataDir, "process.json")).pid;

export function linkIn(stdout) {
  const [, url, token] = /^Open (\S+)\/#token=(\S+)$/m.exec(stdout);
  return { url, token: decodeURIComponent(token) };
}

/** Ends whichever server is on the test's own data directory when the test is over. */
export function endServerAfterwards(dataDir = defaultDataDir()) {
  onTestFinished(async () => {
    if (!existsSync(join(dataDir, "process.json"))) return;
    const pid = serverPid(dataDir);
    if (!isRunning(pid)) return;
    process.kill(pid, "SIGKILL");
    await expect.poll(() => isRunning(pid)).toBe(false);
  });
}

/** Puts the stand-ins first on the PATH. The result's `pier` runs the command as if on `platform`. */
export function standInManager(platform, initial = {}) {
  const bin = temporaryDirectory();
  const script = join(ROOT, "test/support/services/service-manager.py");
  for (const name of ["systemctl", "loginctl", "launchctl"]) {
    chmodSync(put(bin, name, `#!/bin/sh\nexec ${PYTHON} -IS "${script}" ${name} "$@"`), 0o755);
  }
  process.env.PATH = `${bin}:${process.env.PATH}`;
  onTestFinished(() => {
    process.env.PATH = process.env.PATH.replace(`${bin}:`, "");
  });

  const stateFile = put(process.env.HOME, "manager.json", initial);
  const preload = put(bin, "platform.cjs", `Object.defineProperty(process, "platform", { value: "${platform}" });`);
  return {
    state: () => readJson(stateFile),
    change: (changes) => put(process.env.HOME, "manager.json", { ...readJson(stateFile), ...changes }),
    pier: (args, options) => launch(process.execPath, ["--require", preload, PIER, ...args], options).ended,
  };
}
