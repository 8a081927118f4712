/** Works out what a `write` changes, for viewers. pi's result does not say, and the old text is gone by then. */

import { lstat, readFile } from "node:fs/promises";
import { createPatch } from "diff";
import { expandPath } from "../../local/paths.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { contains } from "../access/workspaces.ts";

/** Comparing holds the thread. */
const DIFF_TIMEOUT_MS = 30;

/** Undefined for a file that is outside `cwd`, is not text, or is too long or too changed to compare. */
export async function patchOfWrite(
  cwd: string,
  { path, content }: Record<string, unknown>,
): Promise<string | undefined> {
  if (typeof path !== "string" || typeof content !== "string") return undefined;
  const file = expandPath(path.replace(/^@/, ""), cwd);
  const before = contains(cwd, file) ? await textOf(file) : undefined;
  if (before === undefined || before.includes("\0")) return undefined;
  return createPatch(path, before, content, undefined, undefined, { timeout: DIFF_TIMEOUT_MS });
}

async function textOf(file: string): Promise<string | undefined> {
  try {
    const stats = await lstat(file);
    return stats.isFile() && stats.size <= LIMITS.diffBytes ? await readFile(file, "utf8") : undefined;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ENOENT" ? "" : undefined;
  }
}
