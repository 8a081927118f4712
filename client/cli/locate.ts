/** Finds the server: by PIER_URL, or else through the data directory. */

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type Announcement, defaultDataDir, expandPath, FILES } from "../../local/paths.ts";
import { splitAddress } from "../address.ts";
import { connect, type Pier, PierError } from "../index.ts";
import { warn } from "./terminal.ts";

/** Long enough for a server to restart, and short enough to report quickly that no server is running. */
const CONNECT_TIMEOUT_MS = 4000;
const OUTAGE_MS = 2 * 60_000;

export interface ServerLocation {
  dataDir?: string | undefined;
}

/** Runs `use` with a client, and closes it afterwards. */
export async function withServer<Value>(where: ServerLocation, use: (pier: Pier) => Promise<Value>): Promise<Value> {
  const pier = await connectTo(locate(where));
  try {
    return await Promise.race([use(pier), lostForGood(pier)]);
  } finally {
    pier.close();
  }
}

export function connectTo(server: Located): Promise<Pier> {
  return connect({ ...server, name: process.env.PIER_NAME, connectTimeoutMs: CONNECT_TIMEOUT_MS });
}

/** Warns when the connection is lost, and rejects if the outage lasts, so that a script does not wait for ever. */
function lostForGood(pier: Pier): Promise<never> {
  return new Promise((_, reject) => {
    const message = `The server has been out of reach for ${OUTAGE_MS / 60_000} minutes. Its sessions are kept.`;
    let timer: NodeJS.Timeout | undefined;
    pier.subscribe(() => {
      clearTimeout(timer);
      if (pier.status !== "reconnecting") return;
      warn("lost the server; reconnecting");
      timer = setTimeout(() => reject(new PierError("unreachable", message)), OUTAGE_MS);
    });
  });
}

/** Whether the server shares this machine's directories. */
export function serverIsLocal(): boolean {
  return !process.env.PIER_URL?.trim();
}

export interface Located {
  url: string;
  /** The URL at which other people reach the server. */
  base: string;
  token: string;
}

export function locate(where: ServerLocation, url = process.env.PIER_URL?.trim()): Located {
  const dataDir = dataDirOf(where);
  const local = runningServer(dataDir);
  const given = process.env.PIER_TOKEN?.trim();
  if (!url) {
    const advice = 'Start one with "pier serve", or set PIER_URL and PIER_TOKEN.';
    if (!local) throw new PierError("unreachable", `No Pier server is running on ${dataDir}. ${advice}`);
    const token = given || read(dataDir, FILES.token)?.trim() || needToken(`${dataDir} has no token`);
    return { url: local.url, base: local.base ?? local.url, token };
  }

  const { base, token: inLink } = splitAddress(url);
  // The local server's token is never sent to another server.
  const own = base === local?.url || base === local?.base ? read(dataDir, FILES.token)?.trim() : undefined;
  return { url: `${base}/`, base, token: inLink || given || own || needToken(`${base} is not this machine's server`) };
}

export function dataDirOf(where: ServerLocation): string {
  return expandPath(where.dataDir ?? defaultDataDir());
}

function runningServer(dataDir: string): Announcement | undefined {
  const announcement = JSON.parse(read(dataDir, FILES.announcement) ?? "null") as Announcement | null;
  // A server that was killed leaves its announcement behind, and something else may have its port by now.
  return announcement && isRunning(announcement.pid) ? announcement : undefined;
}

function needToken(reason: string): never {
  throw new PierError("unauthorized", `${reason}, so set PIER_TOKEN to the server's token.`);
}

function read(dataDir: string, name: string): string | undefined {
  const file = join(dataDir, name);
  return existsSync(file) ? readFileSync(file, "utf8") : undefined;
}

function isRunning(pid: number): boolean {
  try {
    // Signal 0 only asks whether the process exists.
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}
