/** Works out what a `write` changes, for viewers. pi's result has no diff, and after the call the old text is gone. */

import { lstat, readFile, realpath } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { createPatch } from "diff";
import { expandPath } from "../../../local/paths.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { Confine } from "../../workspace/confine.ts";

/** Computing a diff blocks the thread, so its time is limited. */
const DIFF_TIMEOUT_MS = 30;

/**
 * Resolves with undefined if the file is not text, or is too long or too changed to compare. It does the same if the
 * file's real path is outside `cwd` or inside `dataDir`, since the diff would show the old text to every viewer.
 */
export async function patchOfWrite(
  cwd: string,
  { path, content }: Record<string, unknown>,
  dataDir?: string,
): Promise<string | undefined> {
  if (typeof path !== "string" || typeof content !== "string") return undefined;
  const before = await oldText(expandPath(path, cwd), cwd, dataDir).catch(() => undefined);
  if (before === undefined || before.includes("\0")) return undefined;
  return createPatch(path, before, content, undefined, undefined, { timeout: DIFF_TIMEOUT_MS });
}

async function oldText(file: string, cwd: string, dataDir: string | undefined): Promise<string | undefined> {
  const confine = new Confine(await realpath(cwd), dataDir && (await realpath(dataDir)));
  const real = await withRealFolders(file);
  if (!confine.allows(real)) return undefined;
  const stats = await lstat(real).catch(unlessMissing);
  if (!stats) return "";
  return stats.isFile() && stats.size <= LIMITS.diffBytes ? readFile(real, "utf8") : undefined;
}

/** Resolves links in the folders of `path` that exist. `write` will create the missing folders. */
async function withRealFolders(path: string): Promise<string> {
  const folder = dirname(path);
  if (folder === path) return path;
  const real = (await realpath(folder).catch(unlessMissing)) ?? (await withRealFolders(folder));
  return join(real, basename(path));
}

function unlessMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT") throw error;
}
