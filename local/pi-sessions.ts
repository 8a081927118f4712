/** Finds pi's session files without loading pi. */

import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { expandPath } from "./paths.ts";

/** Where the user's pi keeps its sessions. */
export async function piSessionsDirectory(): Promise<string> {
  const agentDir = expandPath(process.env.PI_CODING_AGENT_DIR || "~/.pi/agent");
  const chosen = process.env.PI_CODING_AGENT_SESSION_DIR || (await directoryInSettings(agentDir));
  return chosen ? expandPath(chosen) : join(agentDir, "sessions");
}

/** The `.jsonl` files in or under a directory. pi's names start with the time, so each folder's oldest come first. */
export async function sessionFilesIn(directory: string): Promise<string[]> {
  const found = await readdir(directory, { recursive: true, withFileTypes: true });
  // macOS writes "._" files beside the real ones, on other file systems and into archives.
  const files = found.filter((entry) => !entry.isDirectory() && /^(?!\._).*\.jsonl$/i.test(entry.name));
  return files.map((entry) => join(entry.parentPath, entry.name)).sort();
}

async function directoryInSettings(agentDir: string): Promise<string | undefined> {
  try {
    const text = new TextDecoder().decode(await readFile(join(agentDir, "settings.json")));
    return (JSON.parse(text) as { sessionDir?: string }).sessionDir;
  } catch {
    // pi too goes on with its defaults.
    return undefined;
  }
}
