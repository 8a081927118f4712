/** Lists and reads files. */

import { constants, type Dirent } from "node:fs";
import { open, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { contains } from "../../local/paths.ts";
import type { Result } from "../../protocol/commands.ts";
import { PierError } from "../../protocol/errors.ts";
import type { FileEntry } from "../../protocol/finding.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Directories } from "../common/directories.ts";
import type { Confine } from "./confine.ts";
import { entriesOf, unreadable } from "./directory.ts";
import { byCodeUnits, Shortlist } from "./shortlist.ts";

const collate = new Intl.Collator("en", { numeric: true }).compare;

/** Directories first. */
export async function listFiles(
  confine: Confine,
  path: string,
  wanted?: (name: string) => boolean,
): Promise<Result<"listFiles">> {
  const directory = await confine.follow(path);
  const first = new Shortlist(LIMITS.fileEntries, byName);
  for await (const batch of entriesOf(directory, path)) {
    for (const entry of batch) {
      if (!wanted || wanted(entry.name)) first.add(entry);
    }
  }
  const entries = await Promise.all(
    first.sorted().map(async (entry) => ({ name: entry.name, kind: await kindOf(confine, entry) })),
  );
  entries.sort((a, b) => Number(b.kind === "directory") - Number(a.kind === "directory"));
  return { entries, truncated: first.truncated };
}

export async function readChunk(confine: Confine, path: string, offset: number): Promise<Result<"readFile">> {
  // O_NONBLOCK, since opening a pipe would wait for a writer.
  // O_NOFOLLOW, since a link may have replaced the file after the check.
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
export async function browse(workspaces: Directories, wanted: string | undefined): Promise<Result<"browse">> {
  if (wanted === undefined) {
    const offered = (await workspaces.list()).filter(({ fixed, missing }) => fixed || !missing);
    return { path: null, parent: null, directories: offered.map(({ path }) => path), truncated: false };
  }

  const path = await workspaces.resolve(wanted);
  const first = new Shortlist(LIMITS.fileEntries, byName);
  for await (const batch of entriesOf(path, wanted)) {
    for (const entry of batch) {
      if (entry.isDirectory()) first.add(entry);
      if (!entry.isSymbolicLink() || !first.mayKeep(entry)) continue;
      const target = await workspaces.resolve(join(path, entry.name)).catch(() => undefined);
      if (target) first.add(entry);
    }
  }
  const directories = first.sorted().map(({ name }) => join(path, name));
  const { roots } = workspaces;
  const parent = path !== dirname(path) && roots.some((root) => contains(root, dirname(path))) ? dirname(path) : null;
  return { path, parent, directories, truncated: first.truncated };
}

/** Names that collate alike, such as "01" and "1", still have one order. */
function byName(a: Dirent, b: Dirent): number {
  return collate(a.name, b.name) || byCodeUnits(a.name, b.name);
}

/** A symbolic link has the kind of its target, if the target can be read. */
async function kindOf(confine: Confine, entry: Dirent): Promise<FileEntry["kind"]> {
  const path = join(entry.parentPath, entry.name);
  // The parent directory is allowed, so the only entry that can be forbidden is the data directory.
  if (path === confine.dataDir) return "other";
  const target = entry.isSymbolicLink()
    ? await confine
        .follow(path)
        .then(stat)
        .catch(() => undefined)
    : entry;
  if (target?.isDirectory()) return "directory";
  return target?.isFile() ? "file" : "other";
}
