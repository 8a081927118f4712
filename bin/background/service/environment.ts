/** A service does not inherit the shell's environment. This chooses what it is given. */

import { existsSync } from "node:fs";
import { delimiter, dirname, isAbsolute } from "node:path";
import { expandPath } from "../../../local/paths.ts";

/** Pier's own settings that have no flag, and what tells pi, Node and tools how this user works. */
const COPIED = [
  /^PIER_(TOKEN|\w+_SECRET)$/,
  /^OPENAI_COMPATIBLE_/,
  /^PI_(CODING_AGENT_DIR|CODING_AGENT_SESSION_DIR|OFFLINE)$/,
  /^NODE_(OPTIONS|EXTRA_CA_CERTS)$/,
  /^(LANG|LC_ALL|SHELL|TZ)$/,
];
const PATHS = ["PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR", "NODE_EXTRA_CA_CERTS"];

/** Variables that models or tools are likely to miss. They are copied only on request, since they would be on disk. */
const LIKELY_NEEDED = [
  /_(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS)$/,
  /^(AWS|AZURE_OPENAI|GOOGLE_CLOUD|CLOUDFLARE|ANTHROPIC|OPENAI)_/,
  /^(https?|no|all)_proxy$/i,
  /^SSH_AUTH_SOCK$/,
];

const NAME = /^[A-Za-z_]\w*$/;

/** `requested` holds the values of `--env`. */
export function serviceEnvironment(node: string, requested: string[]): Record<string, string> {
  const environment: Record<string, string> = {};
  for (const name of [...namesMatching(COPIED), ...requested.map(checkName)]) {
    const value = process.env[name] ?? "";
    environment[name] = PATHS.includes(name) ? expandPath(value) : value;
  }
  return { ...environment, PATH: servicePath(node) };
}

/** The names of this shell's variables that the service is likely to need, and lacks. */
export function leftOut(environment: Record<string, string>): string[] {
  return namesMatching(LIKELY_NEEDED).filter((name) => !(name in environment));
}

function namesMatching(patterns: RegExp[]): string[] {
  const names = Object.keys(process.env).filter((name) => NAME.test(name) && process.env[name]?.trim());
  return names.filter((name) => patterns.some((pattern) => pattern.test(name))).sort();
}

function checkName(text: string): string {
  const name = text.trim();
  if (NAME.test(name) && process.env[name]) return name;
  // The text is not repeated, since it may be a key that was given in place of its name.
  const advice = "It takes only a variable's name, as in --env OPENAI_API_KEY. Export that variable first.";
  throw new Error(`An --env names a variable that is not set here. ${advice}`);
}

/** Leaves out what npm adds for one command, and relative entries, which would mean another place in each project. */
function servicePath(node: string): string {
  const entries = (process.env.PATH ?? "").split(delimiter);
  const lasting = entries.filter((entry) => isAbsolute(entry) && !/(node_modules\/\.bin|node-gyp-bin)$/.test(entry));
  // Pier's Node goes last, so that the agent's shell finds the same `node` as the user's.
  return [...new Set([...lasting, dirname(node)])].join(delimiter);
}

/** Homebrew deletes a version's directory at an upgrade, but keeps a link to the current one. */
export function lastingNode(node = process.execPath): string {
  const link = node.replace(/\/Cellar\/([^/]+)\/[^/]+\//, "/opt/$1/");
  return existsSync(link) ? link : node;
}
