/** The data directory's layout. The server writes these files, and the terminal commands find it through them. */

import { homedir } from "node:os";
import { join, resolve } from "node:path";

export const FILES = {
  database: "pier.db",
  token: "token",
  /** Locked for as long as a server uses the directory. */
  lock: "lock",
  /** An `Announcement`, present while a server listens. */
  announcement: "server.json",
  /** Present if the last server kept its sessions in PostgreSQL, which leaves `database` out of date. */
  usesPostgres: "uses-postgres",
} as const;

export interface Announcement {
  /** Where this machine reaches it. */
  url: string;
  /** Where others do, if that is elsewhere. */
  base: string | null;
  pid: number;
}

export function defaultDataDir(): string {
  return join(homedir(), ".pier");
}

/** Makes a path absolute. A leading `~` counts, since no shell expands it in a variable or a text field. */
export function expandPath(path: string, base = process.cwd()): string {
  return resolve(
    base,
    path.replace(/^~(?=$|[/\\])/, () => homedir()),
  );
}
