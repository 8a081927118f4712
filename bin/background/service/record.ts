/** What Pier remembers of the service that it installed, so that it never has to parse a unit or a property list. */

import { existsSync, readFileSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import { NOTICE } from "./manager.ts";

export interface Installed {
  dataDir: string;
  command: string[];
  directory: string;
  /** The names of the service's variables. */
  variables: string[];
  /** The files that were written for the manager. */
  files: string[];
  stopTimeoutMs: number;
}

export function configHome(): string {
  const chosen = process.env.XDG_CONFIG_HOME;
  return chosen && isAbsolute(chosen) ? chosen : join(homedir(), ".config");
}

export function recordFile(): string {
  return join(configHome(), "pier", "service.json");
}

export function readInstalled(): Installed | undefined {
  try {
    return JSON.parse(readFileSync(recordFile(), "utf8")) as Installed;
  } catch {
    return undefined;
  }
}

export function servesDirectory(installed: Installed, dataDir: string): boolean {
  const real = (path: string): string => (existsSync(path) ? realpathSync(path) : path);
  return real(installed.dataDir) === real(dataDir);
}

export function refuseForeignFile(file: string): void {
  if (!existsSync(file) || readFileSync(file, "utf8").includes(NOTICE)) return;
  throw new Error(`${file} was not written by Pier, so it is left alone. Manage it yourself, or move it away first.`);
}
