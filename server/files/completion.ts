/** Suggests paths for what somebody has begun to type. */

import { readdir } from "node:fs/promises";
import { join, posix } from "node:path";
import { LIMITS } from "../../protocol/limits.ts";
import type { Confine } from "./confine.ts";
import { knownFiles } from "./git.ts";
import { listFiles } from "./listing.ts";

/** Outside a repository nothing says what to ignore, and the directory may be somebody's whole home. */
const WALKED_FILES = 5000;
const WALKED_DIRECTORIES = 300;

/** First what goes on from `text`, with a slash after a directory, and then files anywhere whose path contains it. */
export async function completePath(confine: Confine, text: string): Promise<string[]> {
  const directory = text.slice(0, text.lastIndexOf("/") + 1);
  const start = text.slice(directory.length).toLowerCase();
  const fits = (name: string): boolean => name.toLowerCase().startsWith(start) && (start !== "" || name[0] !== ".");
  const { entries } = await listFiles(confine, directory, fits).catch(() => ({ entries: [] }));
  const near = entries.flatMap(({ name, kind }) => {
    return kind === "other" ? [] : `${directory}${name}${kind === "directory" ? "/" : ""}`;
  });
  if (start === "" || near.length >= LIMITS.completions) return near.slice(0, LIMITS.completions);

  const files = (await knownFiles(confine)) ?? (await walk(confine));
  const wanted = text.toLowerCase();
  const named = (path: string): number => Number(posix.basename(path).toLowerCase().startsWith(start));
  const far = files.filter((path) => path.toLowerCase().includes(wanted));
  far.sort((a, b) => named(b) - named(a) || a.length - b.length);
  return [...new Set([...near, ...far.slice(0, LIMITS.completions)])].slice(0, LIMITS.completions);
}

/** The shallowest first. Links are not followed. */
async function walk(confine: Confine): Promise<string[]> {
  const files: string[] = [];
  const directories = [""];
  for (const directory of directories) {
    if (files.length >= WALKED_FILES) break;
    const entries = await readdir(join(confine.root, directory), { withFileTypes: true }).catch(() => []);
    for (const entry of entries) {
      const path = posix.join(directory, entry.name);
      if (/^(\.|node_modules$)/.test(entry.name) || !confine.allows(join(confine.root, path))) continue;
      if (entry.isFile()) files.push(path);
      else if (entry.isDirectory() && directories.length < WALKED_DIRECTORIES) directories.push(path);
    }
  }
  return files;
}
