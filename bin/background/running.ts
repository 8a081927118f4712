/** Finds the `pier serve` that is using a data directory. */

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { FILES } from "../../local/paths.ts";
import { hasOpen } from "./processes.ts";

/** Tells `pier serve` that it is in the background. Its value is "detach" or "service". */
export const STARTED_BY = "PIER_STARTED_BY";

/** How long a server may take to close, once its runs have had their grace period. */
const CLOSING_MS = 15_000;

/** What `pier serve` writes down about itself. A program that embeds Pier writes none. */
export interface ServerProcess {
  pid: number;
  /** "systemd" is a unit that somebody wrote, and "service" is the one that `pier service install` wrote. */
  startedBy: "terminal" | "detach" | "service" | "systemd";
  /** The name of the unit, with "systemd". */
  unit?: string | undefined;
  graceMs: number;
  /** Present once the server is ready. `base` is the address for links. */
  address?: { url: string; base: string };
}

/** How long to wait after SIGTERM before killing the server. */
export function stopTimeoutMs(graceMs: number): number {
  return graceMs + CLOSING_MS;
}

/**
 * A server that was killed leaves its record behind, and its process id may since have gone to another program. So a
 * record counts only while that process has the data directory's lock file open.
 */
export function findServer(dataDir: string): ServerProcess | undefined {
  return readIfAlive<ServerProcess>(dataDir, FILES.process);
}

/** The process id of any server on the directory, including one inside another program. */
export function findAnyServer(dataDir: string): number | undefined {
  return (findServer(dataDir) ?? readIfAlive<{ pid: number }>(dataDir, FILES.announcement))?.pid;
}

function readIfAlive<Content extends { pid: number }>(dataDir: string, name: string): Content | undefined {
  try {
    const content = JSON.parse(readFileSync(join(dataDir, name), "utf8")) as Content;
    return hasOpen(content.pid, join(dataDir, FILES.lock)) ? content : undefined;
  } catch {
    return undefined;
  }
}

/** Whether any process holds the directory, even one that cannot be seen from here. */
export function isLocked(dataDir: string): boolean {
  const SQLITE_BUSY = 5;
  const file = join(dataDir, FILES.lock);
  if (!existsSync(file)) return false;

  const { DatabaseSync } = process.getBuiltinModule("node:sqlite");
  const lock = new DatabaseSync(file, { readOnly: true });
  try {
    lock.exec("PRAGMA schema_version");
    return false;
  } catch (error) {
    return (error as { errcode?: number }).errcode === SQLITE_BUSY;
  } finally {
    lock.close();
  }
}

/** The two lines that `pier serve` prints when it is ready. */
export function greeting({ url, base }: { url: string; base: string }, token: string): string {
  return `Pier is listening on ${url}\nOpen ${base}/#token=${encodeURIComponent(token)}\n`;
}

/** The owner token of a server that was started with this environment. */
export function ownerToken(dataDir: string, environment: Record<string, string | undefined>): string {
  return environment.PIER_TOKEN?.trim() || readFileSync(join(dataDir, FILES.token), "utf8").trim();
}
