/** The data directory's layout. The server writes these files, and terminal commands read them to find the server. */

import { homedir } from "node:os";
import { isAbsolute, join, relative, resolve, sep } from "node:path";

export const FILES = {
  workingCopies: "sessions",
  attachments: "attachments",
  checkpoints: "checkpoints",
  /** The only part of the data directory in which sessions work without a sandbox. */
  worktrees: "worktrees",
  /** What is in here was written from inside a sandbox, so nothing outside may run it or follow its links. */
  sandboxes: "sandboxes",
  database: "pier.db",
  token: "token",
  /** Signs the posts of `--webhook`, unless a secret is given. */
  webhookSecret: "webhook-secret",
  /** Locked for as long as a server uses the directory. */
  lock: "lock",
  /** An `Announcement`, present while a server listens. */
  announcement: "server.json",
  /** Present while `pier serve` runs. It tells `pier stop` how that process was started. */
  process: "process.json",
  /** The output of a server that runs in the background. */
  log: "server.log",
  /** The variables of the systemd service, which may hold secrets. */
  serviceEnvironment: "service.env",
  /** Present if the last server kept its sessions in PostgreSQL, which leaves `database` out of date. */
  usesPostgres: "uses-postgres",
} as const;

export interface Announcement {
  /** The server's address from this machine. */
  url: string;
  /** The server's address from other machines, if that is different. */
  base: string | null;
  pid: number;
}

export function defaultDataDir(): string {
  return join(homedir(), ".pier");
}

/** Makes a path absolute. A leading `~` is expanded, since no shell does that in a variable or a text field. */
export function expandPath(path: string, base = process.cwd()): string {
  return resolve(
    base,
    path.replace(/^~(?=$|[/\\])/, () => homedir()),
  );
}

/** Whether `path` is `root` or is below it. Links are not followed. */
export function contains(root: string, path: string): boolean {
  const way = relative(root, path);
  return way.split(sep)[0] !== ".." && !isAbsolute(way);
}

/** Whether the path means the same from every directory. */
export function isWholePath(path: string): boolean {
  return isAbsolute(path) || /^~($|[/\\])/.test(path);
}
