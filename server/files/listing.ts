/** Lists and reads files. */

import { constants, type Dirent } from "node:fs";
import { open, readdir, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Result } from "../../protocol/commands.ts";
import { PierError } from "../../protocol/errors.ts";
import type { FileEntry } from "../../protocol/finding.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { contains, type Workspaces } from "../access/workspaces.ts";
import type { Confine } from "./confine.ts";

const byName = new Intl.Collator("en", { numeric: true }).compare;

/** Directories first. */
export async function listFiles(
  confine: Confine,
  path: string,
  wanted?: (name: string) => boolean,
): Promise<Result<"listFiles">> {
  const directory = await confine.follow(path);
  const all = await readdir(directory, { withFileTypes: true }).catch(unreadable(path));
  const found = wanted ? all.filter(({ name }) => wanted(name)) : all;
  const first = found.sort((a, b) => byName(a.name, b.name)).slice(0, LIMITS.fileEntries);
  const entries = await Promise.all(
    first.map(async (entry) => ({ name: entry.name, kind: await kindOf(confine, entry) })),
  );
  entries.sort((a, b) => Number(b.kind === "directory") - Number(a.kind === "directory"));
  return { entries, truncated: found.length > first.length };
}

export async function readChunk(confine: Confine, path: string, offset: number): Promise<Result<"readFile">> {
  // Opening a pipe would otherwise wait for a writer, and a link may have taken the file's place since it was checked.
  const flags = constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW;
  const file = await open(await confine.follow(path), flags).catch(unreadable(path));
  try {
    const stats = await file.stat();
    if (!stats.isFile()) throw new PierError("invalid_request", `${JSON.stringify(path)} is not a plain file.`);
    const { buffer, bytesRead } = await file.read({ buffer: new Uint8Array(LIMITS.chunkBytes), position: offset });
    return { data: buffer.subarray(0, bytesRead), size: stats.size };
  } finally {
    await file.close();
  }
}

/** The directories in which a session could run: the workspaces, or those just below `wanted`. */
export async function browse(workspaces: Workspaces, wanted: string | undefined): Promise<Result<"browse">> {
  const { roots } = workspaces;
  if (wanted === undefined) return { path: null, parent: null, directories: [...roots], truncated: false };

  const path = await workspaces.resolve(wanted);
  const found = await readdir(path, { withFileTypes: true }).catch(unreadable(wanted));
  const directories: string[] = [];
  for (const entry of found.sort((a, b) => byName(a.name, b.name))) {
    const child = join(path, entry.name);
    const usable = entry.isSymbolicLink() ? await workspaces.resolve(child).catch(() => false) : entry.isDirectory();
    if (usable) directories.push(child);
  }
  const parent = path !== dirname(path) && roots.some((root) => contains(root, dirname(path))) ? dirname(path) : null;
  const truncated = directories.length > LIMITS.fileEntries;
  return { path, parent, directories: directories.slice(0, LIMITS.fileEntries), truncated };
}

/** A link counts as what it leads to, if that can be read. */
async function kindOf(confine: Confine, entry: Dirent): Promise<FileEntry["kind"]> {
  const path = join(entry.parentPath, entry.name);
  if (!confine.allows(path)) return "other";
  const target = entry.isSymbolicLink()
    ? await confine
        .follow(path)
        .then(stat)
        .catch(() => undefined)
    : entry;
  if (target?.isDirectory()) return "directory";
  return target?.isFile() ? "file" : "other";
}

function unreadable(path: string): (error: NodeJS.ErrnoException) => never {
  return ({ code }) => {
    const reason = code === "ENOTDIR" ? "it is not a directory" : code === "EACCES" ? "permission is denied" : code;
    throw new PierError("invalid_request", `Cannot read ${JSON.stringify(path)}: ${reason}.`);
  };
}
