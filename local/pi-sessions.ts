/** Finds pi's session files without loading pi. The tests compare the result with pi's own list. */

import { createReadStream } from "node:fs";
import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { expandPath } from "./paths.ts";

/** How far into a file to look for the header, so that a huge file that is not a session costs little. */
const HEADER_WITHIN_BYTES = 1024 * 1024;

export interface PiFiles {
  /** Where the user's pi keeps its sessions. */
  directory: string;
  /** The files that pi looks at. Only the files that have a header are sessions. */
  files: string[];
}

/** The header of a session file. Only `type` has been checked. */
export interface PiHeader {
  type: "session";
  version?: unknown;
  id?: unknown;
  cwd?: unknown;
}

/**
 * Looks where pi looks: in the directory that the user chose, or else in each folder of pi's own sessions directory. pi
 * never goes deeper, and extensions such as pi-subagents keep their child runs and logs in deeper folders.
 */
export async function findPiFiles(): Promise<PiFiles> {
  const { directory, isChosen } = await sessionsDirectory();
  const folders = isChosen ? [directory] : await pathsIn(directory);
  const paths = await Promise.all(folders.map(pathsIn));
  const files = paths.flat().filter((path) => path.endsWith(".jsonl"));
  // pi's file names start with the time, so sorting puts each folder's oldest files first.
  return { directory, files: files.sort() };
}

/** The folder in which pi keeps the sessions of one working directory. */
export async function piFolderFor(cwd: string): Promise<string> {
  const { directory, isChosen } = await sessionsDirectory();
  return isChosen ? directory : join(directory, `--${cwd.replace(/^[/\\]/, "").replace(/[/\\:]/g, "-")}--`);
}

/** Undefined for a file that pi does not list, because it is unreadable or its first JSON value is not a header. */
export async function readPiHeader(path: string): Promise<PiHeader | undefined> {
  try {
    // Opening a pipe would wait for a writer.
    if (!(await stat(path)).isFile()) return undefined;
    const first = await firstJsonIn(path);
    return first?.type === "session" ? (first as PiHeader) : undefined;
  } catch {
    return undefined;
  }
}

/** The `.jsonl` files in or under a directory that the user names. */
export async function sessionFilesIn(directory: string): Promise<string[]> {
  const found = await readdir(directory, { recursive: true, withFileTypes: true });
  // macOS writes "._" files beside the real ones, on other file systems and into archives.
  const files = found.filter((entry) => !entry.isDirectory() && /^(?!\._).*\.jsonl$/i.test(entry.name));
  return files.map((entry) => join(entry.parentPath, entry.name)).sort();
}

async function sessionsDirectory(): Promise<{ directory: string; isChosen: boolean }> {
  const agentDir = piPath(process.env.PI_CODING_AGENT_DIR || "~/.pi/agent");
  const chosen = process.env.PI_CODING_AGENT_SESSION_DIR || (await directoryInSettings(agentDir));
  return { directory: chosen ? piPath(chosen) : join(agentDir, "sessions"), isChosen: Boolean(chosen) };
}

async function firstJsonIn(path: string): Promise<{ type?: unknown } | undefined> {
  const input = createReadStream(path, { encoding: "utf8", end: HEADER_WITHIN_BYTES, highWaterMark: 8192 });
  try {
    for await (const line of createInterface({ input })) {
      // Trimming drops a byte order mark. pi keeps the mark, but Pier's import promises to ignore it.
      const value = parseOrSkip(line.trim());
      if (value) return value;
    }
    return undefined;
  } finally {
    // A read that is under way can still fail, and by now nothing else listens for the error.
    input.on("error", () => {}).destroy();
  }
}

function parseOrSkip(line: string): object | undefined {
  try {
    return line === "" ? undefined : JSON.parse(line);
  } catch {
    return undefined;
  }
}

/** Returns an empty list unless `directory` is a readable directory, or a link to one. */
async function pathsIn(directory: string): Promise<string[]> {
  const names = await readdir(directory).catch(() => []);
  return names.map((name) => join(directory, name));
}

function piPath(path: string): string {
  return path.startsWith("file://") ? fileURLToPath(path) : expandPath(path);
}

/** The project's settings override the user's. pi reads `sessionDir` whether or not it trusts the project. */
async function directoryInSettings(agentDir: string): Promise<string | undefined> {
  const settings = { ...(await settingsIn(agentDir)), ...(await settingsIn(".pi")) };
  return typeof settings.sessionDir === "string" ? settings.sessionDir : undefined;
}

async function settingsIn(directory: string): Promise<{ sessionDir?: unknown }> {
  try {
    return JSON.parse(new TextDecoder().decode(await readFile(join(directory, "settings.json"))));
  } catch {
    // pi also falls back to its defaults when it cannot read the settings.
    return {};
  }
}
