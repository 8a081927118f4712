/** The part of the server's pi set-up that a sandbox gets: its code, skills and prompts, and none of its credentials. */

import { glob, readdir, readFile, realpath } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { expandPath } from "../../local/paths.ts";
import type { PlainPiOptions } from "../workers/messages.ts";

/** Their entries are often links into a repository of dotfiles. */
const RESOURCE_FOLDERS = ["extensions", "skills", "prompts", "themes"];
const OTHER_CODE = ["npm", "git", "bin"];
const INSTRUCTIONS = /^(AGENTS(\.override)?|CLAUDE|SYSTEM|APPEND_SYSTEM)\.md$/i;

/** The settings that list paths. */
const RESOURCE_SETTINGS = [...RESOURCE_FOLDERS, "packages"];

/** git keeps a private package's token in the address of its remote. */
const SECRET_FILES = "**/{.git/config,.npmrc,.env,.env.*}";

const SECRET_NAME = /key|token|secret|passw|auth|credential|proxy/i;
const USER_IN_URL = /(?<=:\/\/)[^/@\s"]*@/g;

type Json = Record<string, unknown>;

export interface PiSetUp {
  readable: string[];
  hidden: string[];
  /** Files for the agent directory, by name. */
  files: Record<string, string>;
  warnings: string[];
}

export function agentDirectory(): string {
  return expandPath(process.env.PI_CODING_AGENT_DIR || "~/.pi/agent");
}

export async function readPiSetUp({ extensions = [], skills = [] }: PlainPiOptions): Promise<PiSetUp> {
  const directory = agentDirectory();
  const settings = await readSettings(directory);
  const { servers, leftOut } = await readMcpServers(directory);
  const files: PiSetUp["files"] = {
    "settings.json": JSON.stringify(settings),
    "mcp.json": JSON.stringify({ mcpServers: servers }),
  };
  for (const name of (await namesIn(directory)).filter((name) => INSTRUCTIONS.test(name))) {
    files[name] = await readFile(join(directory, name), "utf8").catch(() => "");
  }

  const paths = [
    ...[...RESOURCE_FOLDERS, ...OTHER_CODE].map((name) => join(directory, name)),
    ...RESOURCE_SETTINGS.flatMap((name) => listIn(settings, name)).map((entry) =>
      expandPath(sourceOf(entry), directory),
    ),
    ...[...extensions, ...skills].filter((path) => typeof path === "string"),
  ];
  for (const folder of RESOURCE_FOLDERS.map((name) => join(directory, name))) {
    paths.push(...(await namesIn(folder)).map((name) => join(folder, name)));
  }
  const found = await Promise.all(
    paths.map((path) =>
      realpath(path).then(
        (real) => [path, real],
        () => [],
      ),
    ),
  );
  const warnings = leftOut.map(
    (name) => `The MCP server ${name} is left out, since it seems to need a key, and a sandbox holds none.`,
  );
  const readable = [...new Set(found.flat())];
  return { readable, hidden: (await Promise.all(readable.map(secretFilesIn))).flat(), files, warnings };
}

async function secretFilesIn(folder: string): Promise<string[]> {
  const found = glob(SECRET_FILES, { cwd: folder, exclude: (path) => basename(path) === "node_modules" });
  const paths: string[] = [];
  for await (const path of found) paths.push(join(folder, path));
  return paths;
}

/** Extensions keep settings of their own in this file, so what looks like a secret is dropped wherever it is. */
async function readSettings(directory: string): Promise<Json> {
  const withoutSecrets = (name: string, value: unknown): unknown => {
    if (SECRET_NAME.test(name) && (typeof value === "string" || typeof value === "object")) return undefined;
    // The sandbox has another home folder.
    return typeof value === "string" ? value.replace(USER_IN_URL, "").replace(/^~(?=\/)/, () => homedir()) : value;
  };
  const { sessionDir, ...settings } = await readJson(join(directory, "settings.json"), withoutSecrets);
  return { ...settings, skills: [...listIn(settings, "skills"), join(homedir(), ".agents/skills")] };
}

async function readMcpServers(directory: string): Promise<{ servers: Json; leftOut: string[] }> {
  const { mcpServers = {} } = await readJson(join(directory, "mcp.json"));
  const servers: Json = {};
  const leftOut: string[] = [];
  for (const [name, server] of Object.entries(mcpServers ?? {})) {
    const text = JSON.stringify(server);
    const mayHoldKey = SECRET_NAME.test(text) || /"(env|headers|url)":/.test(text) || text.search(USER_IN_URL) !== -1;
    if (mayHoldKey) leftOut.push(name);
    else servers[name] = server;
  }
  return { servers, leftOut };
}

/** A file that pi cannot read either counts as empty. */
async function readJson(file: string, reviver?: (name: string, value: unknown) => unknown): Promise<Json> {
  try {
    return { ...JSON.parse(new TextDecoder().decode(await readFile(file)), reviver) };
  } catch {
    return {};
  }
}

function listIn(settings: Json, name: string): unknown[] {
  const list = settings[name];
  return Array.isArray(list) ? list : [];
}

/** A package can be an object that has a `source`. */
function sourceOf(entry: unknown): string {
  return String((entry as { source?: unknown } | null)?.source ?? entry);
}

function namesIn(folder: string): Promise<string[]> {
  return readdir(folder).catch(() => []);
}
